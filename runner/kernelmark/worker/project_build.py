"""Running a project's own build command, with its progress shown."""

import math
import re
from collections.abc import Callable, Mapping
from pathlib import Path

from kernelmark.build.project import Built, NotBuilt, progress_in
from kernelmark.model.errors import CaseFailed
from kernelmark.report.observer import Observer
from kernelmark.system import git, scratch
from kernelmark.worker.commands import Command, Finished, last_lines
from kernelmark.worker.process import describe_exit

_WATCHED_BYTES, _SHOWN_LINES = 64 << 10, 40
_ERROR = re.compile(r"^.*\berror\b", re.IGNORECASE | re.MULTILINE)


def _message(log: str) -> str:
    """The end of it, after the first error if that came earlier."""
    end = last_lines(log, _SHOWN_LINES)
    if (first := _ERROR.search(log)) and first[0][:500] not in end:
        return "\n".join((*log[first.start() :].splitlines()[:10], "...", end))
    return end


def run_build(
    script: str,
    folder: Path,
    title: str,
    variables: Mapping[str, str],
    observer: Observer,
    run: Callable[[Command, float, Callable[[], None]], Finished],
) -> Built:
    """Raises NotBuilt with the build's own message."""
    observer.began(f"Building {title}: {script}")
    with scratch.folder("log") as own:
        (log := own / "log").touch()
        started = log.stat().st_mtime_ns

        def show_progress() -> None:
            with log.open("rb") as file:
                file.seek(max(0, log.stat().st_size - _WATCHED_BYTES))
                latest = file.read().decode(errors="replace")
            observer.progressed(progress_in(latest), f"building {title}")

        words = ["bash", "-e", "-o", "pipefail", "-c", script]
        environment = git.environment() | dict(variables) | {"PWD": str(folder.absolute())}
        try:
            done = run(Command(words, folder, environment, log), math.inf, show_progress)
        except CaseFailed as failure:
            raise NotBuilt(f"the build of {title} failed: {failure}") from None
        finally:
            observer.ended()
    if done.code:
        cause = describe_exit(done.code)
        raise NotBuilt(f"the build of {title} failed, as {cause}:\n{_message(done.output)}")
    return Built(started, done.output)

"""The worker that runs users' commands, so that a hang or an interruption ends all they started."""

import os
import subprocess
import tempfile
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from kernelmark.model.errors import CaseFailed
from kernelmark.worker.serving import Server

# In an argument, it stands for the path of a file that the command is to write.
RESULT_FILE = "\0"

_MOST_KEPT_BYTES = 64 << 20


class Command(NamedTuple):
    words: Sequence[str]
    folder: Path
    variables: Mapping[str, str]  # The whole environment.
    log: Path | None = None  # Takes both its streams, so that they can be watched.


class Finished(NamedTuple):
    code: int
    seconds: float
    output: str
    errors: str
    result: bytes


class CommandServer(Server):
    def run(self, command: Command) -> Finished:
        # Files and not pipes, which a daemon that it starts could hold open.
        with (
            command.log.open("w+b") if command.log else tempfile.TemporaryFile() as output,
            tempfile.TemporaryFile() as errors,
            tempfile.TemporaryFile() as result,
        ):
            path, start = f"/proc/{os.getpid()}/fd/{result.fileno()}", time.perf_counter()
            try:
                code = subprocess.call(
                    [word.replace(RESULT_FILE, path) for word in command.words],
                    cwd=command.folder,
                    env=command.variables,
                    stdin=subprocess.DEVNULL,
                    stdout=output,
                    stderr=output if command.log else errors,
                )
            except OSError as error:
                raise CaseFailed(
                    "error", f"cannot run {command.words[0]}: {error.strerror}"
                ) from None
            seconds = time.perf_counter() - start
            for stream in (output, errors):
                stream.seek(max(0, stream.tell() - _MOST_KEPT_BYTES))
            texts = (stream.read().decode(errors="replace") for stream in (output, errors))
            return Finished(code, seconds, next(texts), next(texts), result.read())


def last_lines(text: str, count: int) -> str:
    return "\n".join(line[:500] for line in text.strip().splitlines()[-count:])

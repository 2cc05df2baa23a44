"""The folder that a spread run shares with its jobs, and what each job does."""

from __future__ import annotations

import pickle
import signal
import sys
from dataclasses import dataclass, replace
from pathlib import Path

from kernelmark import _core
from kernelmark.model.errors import MissingBackend, UsageError
from kernelmark.model.shard import Shard
from kernelmark.report.observer import Observer
from kernelmark.runs.request import Request
from kernelmark.runs.suite_run import SuiteRun
from kernelmark.worker.pool import Pool


@dataclass(frozen=True)
class Part:
    folder: Path  # Of its own, so that no job clears another's drafts.
    shard: Shard

    @property
    def report(self) -> Path:
        return self.folder / "part.json"

    @property
    def refusal(self) -> Path:
        """Holds the message of an error that trying again would not mend."""
        return self.folder / "refusal.txt"

    @property
    def done(self) -> Path:
        return self.folder / "done"


def run_part(request: Request, part: Part) -> None:
    """It carries on from whatever an earlier job has saved."""
    # Slurm ends a job with SIGTERM, which submitit ignores, and warns of it with SIGUSR2.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    signal.signal(signal.SIGUSR2, lambda number, frame: None)
    resume = part.report if part.report.exists() else None
    overrides = replace(request.overrides, is_built=True)
    own = replace(request, overrides=overrides, shard=part.shard, json=part.report, resume=resume)
    try:
        with Pool() as pool:
            SuiteRun(own, pool).execute(Observer())
        part.done.touch()
    except (UsageError, MissingBackend) as error:
        part.refusal.write_text(str(error), errors="backslashreplace")
    except KeyboardInterrupt:
        sys.exit("stopped by a signal")


if __name__ == "__main__":
    # Nobody would know that it still held its GPU.
    _core.die_with_parent()
    run_part(*pickle.load(sys.stdin.buffer))

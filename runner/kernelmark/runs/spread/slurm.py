"""A job for each part, in a Slurm job array."""

from __future__ import annotations

import contextlib
import math
import re
import shutil
import subprocess
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

from kernelmark.model import values
from kernelmark.model.errors import UsageError
from kernelmark.model.shard import MOST_SHARDS
from kernelmark.runs.request import Request
from kernelmark.runs.spread.parts import Part, run_part
from kernelmark.system import digests
from kernelmark.worker.commands import last_lines

_USUAL_RETRIES = 3
_OURS = ("array", "job-name", "output", "error", "nodes", "ntasks", "wrap", "requeue", "wait")
_GPU_OPTIONS = {"gpus", "gres", "gpus-per-node", "gpus-per-task"}
# Slurm accepts such a job, and then keeps it waiting for ever.
_HOPELESS = re.compile(r"Partition(Time|Node)Limit|PartitionConfig|BadConstraints|Invalid|NeverSat")
# The controller is asked less often as the run goes on.
_SHORTEST_PAUSE, _LONGEST_PAUSE, _PAUSE_SHARE = 1.0, 30.0, 0.05
_SECONDS_TO_SAVE = 30.0


def sbatch_options(given: Mapping[str, str], needs_gpu: bool) -> dict[str, str | bool]:
    """A GPU is a job's own anyway. Caches and memory are not, so other jobs get a whole node."""
    own = {name.lstrip("-").replace("_", "-"): text for name, text in given.items()}
    for name, text in own.items():
        if name in _OURS:
            raise UsageError(f"the sbatch option {name} is kernelmark's to set")
        if not re.fullmatch(r"[a-z][a-z0-9-]+", name) or not text.isprintable():
            raise UsageError(f"{name!r} must be a long option of sbatch, with a value of one line")
    usual = {"exclusive": "true"}
    if own.keys() & _GPU_OPTIONS:
        usual = {}
    elif needs_gpu:
        usual = {"gpus-per-node": "1"}
    chosen = usual | own | {"no-requeue": "true"}
    return {n: t.lower() in ("", "true") or t for n, t in chosen.items() if t.lower() != "false"}


def _slurm(*command: str) -> str | None:
    """None if the controller does not answer."""
    done = subprocess.run(command, capture_output=True, text=True, errors="replace")
    return None if done.returncode else done.stdout


class SlurmJobs:
    def __init__(
        self, count: str, options: Mapping[str, str], needs_gpu: bool, folder: Path
    ) -> None:
        options = dict(options)
        try:
            self.total = values.whole_number(count, 1, MOST_SHARDS)
            self.retries = values.whole_number(options.pop("retries", str(_USUAL_RETRIES)), 0, 100)
        except ValueError as error:
            raise UsageError(f"--slurm: {error}") from None
        self._options = sbatch_options(options, needs_gpu)
        if missing := [name for name in ("sbatch", "squeue", "scancel") if not shutil.which(name)]:
            raise UsageError(f"--slurm: there is no {missing[0]} on the PATH; run it on a cluster")
        # By its name a later process finds the jobs, even one that nobody lived to note down.
        self._folder, self._name = folder, f"kernelmark-{digests.of_values(folder)[:12]}"
        self._began, self._asked = time.monotonic(), -math.inf
        self._alive = set(range(1, self.total + 1))

    def start(self, request: Request, parts: Sequence[Part]) -> None:
        try:
            import submitit
        except ImportError:
            raise UsageError('--slurm needs submitit; pip install ".[slurm]"') from None
        executor = submitit.SlurmExecutor(self._folder / "slurm")
        executor.update_parameters(
            job_name=self._name,
            time=None,  # The partition's own, and not submitit's five minutes.
            wckey=None,
            signal_delay_s=5,
            array_parallelism=len(parts),
            stderr_to_stdout=True,
            additional_parameters=self._options,
            # Or srun would not pass the job's CPUs on to the step.
            srun_args=[f"--cpus-per-task={n}" for n in [self._options.get("cpus-per-task")] if n],
        )
        try:
            jobs = executor.map_array(run_part, [request] * len(parts), parts)
        except submitit.core.utils.FailedJobError as error:
            raise UsageError(f"Slurm refused the jobs: {str(error).strip()}") from None
        for part, job in zip(parts, jobs, strict=True):
            (part.folder / "job").write_text(job.job_id)
            self._alive.add(part.shard.number)

    def _queue(self) -> dict[str, str] | None:
        """Each job's reason to wait. submitit asks sacct, which a cluster may not have."""
        lines = _slurm("squeue", "--noheader", "--array", f"--name={self._name}", "--format=%i %r")
        return (
            None if lines is None else dict(line.partition(" ")[::2] for line in lines.splitlines())
        )

    def alive(self) -> set[int]:
        pause = min(
            max(_SHORTEST_PAUSE, _PAUSE_SHARE * (time.monotonic() - self._began)), _LONGEST_PAUSE
        )
        if time.monotonic() - self._asked >= pause:
            is_first, self._asked = self._asked < 0, time.monotonic()
            if (queue := self._queue()) is not None:
                self._note(queue)
            elif is_first and not any(self._folder.glob("*/job")):
                self._alive = set()  # So that sbatch gives the reason.
        return self._alive

    def _note(self, queue: Mapping[str, str]) -> None:
        if reason := next(filter(_HOPELESS.search, queue.values()), None):
            raise UsageError(f"Slurm will never start the jobs, for the reason {reason}")
        numbers = {file.read_text(): int(file.parent.name) for file in self._folder.glob("*/job")}
        # A job that was never noted down could be that of any part.
        is_known = queue.keys() <= numbers.keys()
        self._alive = {numbers[job] for job in queue} if is_known else set(range(1, self.total + 1))

    def cancel(self) -> None:
        # Jobs that have done their work are let end by themselves, so that they count as completed.
        if len(list(self._folder.glob("*/done"))) == self.total:
            self._wait_for_all()
        _slurm("scancel", f"--name={self._name}")
        self._wait_for_all()

    def _wait_for_all(self) -> None:
        deadline = time.monotonic() + _SECONDS_TO_SAVE
        while self._queue() and time.monotonic() < deadline:
            time.sleep(0.2)

    def last_words(self, part: Part) -> str:
        with contextlib.suppress(OSError):
            log = self._folder / "slurm" / f"{(part.folder / 'job').read_text()}_0_log.out"
            return last_lines(log.read_text(errors="replace"), 10)
        return ""

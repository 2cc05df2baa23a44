"""Starting a job for each shard, watching them, and merging what they save."""

from __future__ import annotations

import contextlib
import shutil
import time
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec

from kernelmark.model.errors import HungUp, UsageError
from kernelmark.model.shard import Shard
from kernelmark.report import files
from kernelmark.report.kinds import report_kind
from kernelmark.report.merging import check_parts, merged
from kernelmark.report.model import Report, Section, sections_of
from kernelmark.report.observer import Observer
from kernelmark.report.reading import read_report
from kernelmark.runs import shards
from kernelmark.runs.request import Request
from kernelmark.runs.spread.gpus import GpuJobs
from kernelmark.runs.spread.jobs import Jobs
from kernelmark.runs.spread.parts import Part
from kernelmark.runs.spread.slurm import SlurmJobs
from kernelmark.runs.suite_run import SuiteRun
from kernelmark.system import digests
from kernelmark.worker.pool import Pool

_SECONDS_BETWEEN_LOOKS = 0.2
_GPU_BACKENDS = {"cuda", "hip"}
_MARK = "kernelmark-parts"  # The file that says whose folder it is, and of which work.


def parts_folder(report: Path) -> Path:
    return report.absolute().with_name(f"{report.name}.parts")


class _Mark(msgspec.Struct):
    work: dict[str, Any]
    gpus: str | None
    slurm: str | None
    sbatch: dict[str, str]


def _mark_in(folder: Path) -> _Mark | None:
    with contextlib.suppress(OSError, msgspec.DecodeError):
        return msgspec.json.decode((folder / _MARK).read_bytes(), type=_Mark)
    return None


def execution_of(request: Request, pool: Pool) -> SuiteRun | SpreadRun:
    """Resuming a spread run whose process has died goes back to its jobs."""
    is_spread = request.gpus is not None or request.slurm is not None
    if not is_spread and request.resume and (mark := _mark_in(parts_folder(request.resume))):
        return SpreadRun(
            replace(request, gpus=mark.gpus, slurm=mark.slurm, sbatch=mark.sbatch), pool
        )
    return SpreadRun(request, pool) if is_spread else SuiteRun(request, pool)


class SpreadRun:
    """It stands in for a SuiteRun."""

    def __init__(self, request: Request, pool: Pool) -> None:
        if not (target := request.json or request.resume):
            raise UsageError("a run that is spread needs `json`, beside which its parts are kept")
        self._request, self._folder = request, parts_folder(target)
        self.kind, suites = report_kind(request.dry_run), request.load(pool)
        self._groups = request.select(suites)
        self.file = files.ReportFile(files.OutputFile(target, self.kind, self.files_read))
        if self.file.is_stream:
            raise UsageError(f"{target} must be a file, since the parts are kept beside it")
        self._jobs: Jobs
        if request.gpus is not None:
            self._jobs = GpuJobs(request.gpus, pool)
        else:
            users = {g.backend for g in self._groups if any(c.kernel.is_users for c in g.cases)}
            needs_gpu = bool(_GPU_BACKENDS & {*users, *request.require})
            options = {**suites.slurm, **request.sbatch}
            self._jobs = SlurmJobs(request.slurm or "", options, needs_gpu, self._folder)
        total = self._jobs.total
        self._parts = [Part(self._folder / str(n), Shard(n, total)) for n in range(1, total + 1)]
        work = request.describe_shard(self._parts[0].shard, self._groups)
        self._mark = _Mark(work, request.gpus, request.slurm, dict(request.sbatch))
        self._saved: dict[Part, tuple[str, Report]] = {}  # With the file's status when it was read.
        self._shown: set[str] = set()
        self.report = Report({})

    def files_read(self) -> dict[Path | str, str]:
        return self._request.files_named(self._groups)

    def saved_report(self) -> Report:
        return self.report.with_aggregates_only() if self._request.aggregates_only else self.report

    def execute(self, observer: Observer) -> None:
        self._prepare_folder(observer)
        is_left_running = False
        try:
            self._watch(observer)
        except HungUp:
            is_left_running = self._request.slurm is not None
            raise
        finally:
            if not is_left_running:
                self._jobs.cancel()
                self._collect(observer)
                shutil.rmtree(self._folder, ignore_errors=True)
        self.report.check_something_ran()

    def _prepare_folder(self, observer: Observer) -> None:
        """One that is still there was left by a process that died. Its jobs may have gone on."""
        if (mark := _mark_in(self._folder)) and mark.work == self._mark.work:
            observer.began(f"Collecting the parts in {self._folder}")
            return
        if self._folder.exists():
            raise UsageError(
                f"{self._folder} has the parts of another run; give that command again, or "
                "`bench merge` them, or delete the folder"
            )
        earlier = read_report(self._request.resume) if self._request.resume else None
        for part in self._parts:
            part.folder.mkdir(parents=True)
        resumed = (
            shards.split(earlier, shards.cut(self._groups, len(self._parts))) if earlier else []
        )
        for part, own in zip(self._parts, resumed, strict=False):
            own.context |= {"shard": str(part.shard), "incomplete": True}
            part.report.write_bytes(files.encode(own))
            # So the report is left alone until a job has accepted its share.
            self._saved[part] = digests.of_status(str(part.report)), own
        (self._folder / _MARK).write_bytes(msgspec.json.encode(self._mark))

    def _watch(self, observer: Observer) -> None:
        request = replace(self._request, gpus=None, slurm=None, sbatch={}, aggregates_only=False)
        starts, total = Counter[Part](), sum(len(group.cases) for group in self._groups)
        while True:
            # Before the files, so that a job which ends in between is not taken for dead.
            alive = self._jobs.alive()
            left = [part for part in self._parts if not part.done.exists()]
            for part in (part for part in left if part.refusal.exists()):
                raise UsageError(f"part {part.shard}: {part.refusal.read_text()}")
            idle = [part for part in left if part.shard.number not in alive]
            due = [part for part in idle if starts[part] <= self._jobs.retries]
            if not due and len(idle) == len(left):
                break
            if due:
                again = " again" * bool(starts)
                observer.began(f"Starting {len(due)} of {len(self._parts)} parts{again}")
                self._jobs.start(request, due)
                starts.update(due)
            if self.file.is_due(0):
                self._collect(observer)
            done = len(self.report.headlines()) + len(self.report.failed) + len(self.report.skipped)
            finished = f"{len(self._parts) - len(left)} of {len(self._parts)} parts finished"
            observer.progressed(min(1.0, done / total), finished)
            time.sleep(_SECONDS_BETWEEN_LOOKS)
        if left:
            raise UsageError(
                f"part {left[0].shard} did not finish in {starts[left[0]]} tries; --resume goes on "
                f"from here. Its last words were:\n{self._jobs.last_words(left[0])}"
            )

    def _collect(self, observer: Observer) -> None:
        before = dict(self._saved)
        for part in (part for part in self._parts if part.report.exists()):
            if (status := digests.of_status(str(part.report))) != before.get(part, ("",))[0]:
                self._saved[part] = status, read_report(part.report)
        if all(before.get(part) is saved for part, saved in self._saved.items()):
            return
        parts = [(f"part {part.shard}", report) for part, (_, report) in self._saved.items()]
        # An unfinished one may still hold what is being resumed, from older code.
        if finished := [part for part in parts if not part[1].is_incomplete]:
            check_parts(finished)
        self.report = merged(parts)
        if self.report.results():
            self.file.save(self.saved_report())
        self._show(observer)

    def _show(self, observer: Observer) -> None:
        rows = [row for row in self.report.benchmarks if row.run_name not in self._shown]
        failed = [f for f in self.report.unexpected_failures() if f.name not in self._shown]
        self._shown |= {result.case_name for result in self.report.results()}
        for section in (
            *sections_of(rows),
            *[Section("failed", "", {}, [], failed)] * bool(failed),
        ):
            observer.finished(section)

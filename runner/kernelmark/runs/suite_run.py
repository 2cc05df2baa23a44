"""A whole run, from a suite file to a report. The command line and `kernelmark.run` share it."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from kernelmark.backends import BACKENDS
from kernelmark.model.case import Group
from kernelmark.model.errors import MissingBackend, UsageError, unknown
from kernelmark.report import files
from kernelmark.report.context import describe_run
from kernelmark.report.model import Report, Section
from kernelmark.report.observer import Observer
from kernelmark.report.reading import read_report
from kernelmark.runs import resuming
from kernelmark.runs.against import compare_with
from kernelmark.runs.plan import Plan, make_plan, select
from kernelmark.runs.revision import checked_out
from kernelmark.runs.rows import RowBuilder
from kernelmark.suite.earlier import earlier_kernels
from kernelmark.suite.expand import Overrides, load_suites
from kernelmark.worker.attempt import Outcome
from kernelmark.worker.protocol import Mode
from kernelmark.worker.supervisor import Supervisor

_LATER_KEYS = ("dry_run", "incomplete", "against", "against_commit")  # Of the context.


@dataclass(frozen=True)
class Request:
    suite_file: Path
    overrides: Overrides
    filter: str | None = None
    require: Sequence[str] = ()
    dry_run: bool = False
    json: Path | None = None
    resume: Path | None = None
    against: str | None = None
    fail_above: float | None = None
    aggregates_only: bool = False
    context: Mapping[str, str] = field(default_factory=dict)


class Run:
    """`report` holds what has finished, even after an exception."""

    def __init__(self, request: Request) -> None:
        if request.fail_above is not None and request.against is None:
            raise UsageError("--fail-above needs --against REV, or else `bench compare`")
        if request.against is not None and request.dry_run:
            raise UsageError("--against needs times, which a dry run does not take")
        self._request = request
        self.report = Report({})
        self._suites = load_suites(request.suite_file, request.overrides)
        self._groups = select(self._suites.groups, request.filter)
        self._earlier = read_report(request.resume) if request.resume else None
        kernels = (case.kernel for group in self._groups for case in group.cases)
        # What no output may replace.
        self.sources = {kernel.file: "a kernel's file" for kernel in kernels if kernel.file}
        self.sources[request.suite_file] = "the suite file"
        target = request.json or request.resume
        self.file = files.ReportFile(files.OutputFile(target, self.sources)) if target else None
        self._unsaved: list[Section] = []

    def execute(self, observer: Observer) -> None:
        request, report = self._request, self.report
        with contextlib.ExitStack() as stack:
            supervisor = Supervisor(Mode.DRY_RUN if request.dry_run else Mode.SAMPLE)
            stack.enter_context(supervisor).hire()
            revision = None
            if request.against is not None:
                copy = checked_out(request.against, self._groups, request.suite_file.parent)
                revision = stack.enter_context(copy)
                revision.kernels = earlier_kernels(revision.then(request.suite_file), self._groups)
            plan = self._plan(supervisor)
            if revision:
                report.context |= {"against": revision.title, "against_commit": revision.commit}
            remaining = self._resume(plan) if self._earlier else plan.groups
            report.context["incomplete"] = True
            stack.callback(self._save, observer)
            self._run_groups(remaining, supervisor, observer)
            # A signal could yet cut the last save short.
            self._save(observer, is_final=False)
            if revision:
                compare_with(
                    revision,
                    report,
                    plan.groups,
                    supervisor,
                    request.fail_above,
                    lambda fraction: observer.progressed(fraction, f"against {request.against}"),
                )
            del report.context["incomplete"]
        if not (report.benchmarks or report.failed):
            reasons = dict.fromkeys(skip.message for skip in report.skipped)
            raise UsageError(f"nothing to run, since every case is skipped: {'; '.join(reasons)}")

    def _plan(self, supervisor: Supervisor) -> Plan:
        request = self._request
        for backend in request.require:
            if backend not in BACKENDS:
                raise UsageError(f"--require: {unknown('back end', backend, BACKENDS)}")
            if obstacle := supervisor.inventory(backend).obstacle:
                raise MissingBackend(f"the {backend} back end is required: {obstacle}")
        plan = make_plan(self._groups, supervisor.inventory, request.against is not None)
        facts = {"cpu": supervisor.inventory("cpu").facts}
        for group in plan.groups:
            place = group.backend if group.device is None else f"{group.backend}_{group.device}"
            facts[place] = supervisor.inventory(group.backend, group.device).facts
        context = describe_run(request.suite_file, self._suites.variables, facts)
        context |= resuming.digests(self._suites.groups)
        if request.dry_run:
            context["dry_run"] = True
        if taken := request.context.keys() & {*context, *_LATER_KEYS}:
            raise UsageError(f"--benchmark_context: the report has its own {min(taken)!r}")
        self.report.context = {**context, **request.context}
        self.report.skipped = plan.skipped
        return plan

    def _resume(self, plan: Plan) -> list[Group]:
        assert self._earlier
        try:
            done = resuming.carry_over(self._earlier, self.report, self._suites.groups)
        except ValueError as error:
            raise UsageError(f"--resume: {self._request.resume} {error}") from None
        narrowed = (group.only(lambda case: case.name not in done) for group in plan.groups)
        return [group for group in narrowed if group.cases]

    def _save(self, observer: Observer, is_final: bool = True) -> None:
        try:
            if self.file and (is_final or not self.file.is_stream):
                self.file.save(self.saved_report())
        finally:
            while self._unsaved:
                observer.finished(self._unsaved.pop(0))

    def saved_report(self) -> Report:
        return self.report.with_aggregates_only() if self._request.aggregates_only else self.report

    def _checkpoint(self, observer: Observer, seconds_ahead: float = 0.0) -> None:
        if self._unsaved and (not self.file or self.file.is_due(seconds_ahead)):
            self._save(observer, is_final=False)

    def _run_groups(self, groups: list[Group], supervisor: Supervisor, observer: Observer) -> None:
        builder, report = RowBuilder(self.report.benchmarks), self.report
        total, done = sum(map(_expected_seconds, groups)), 0.0

        def on_progress(start: float, weight: float, name: str, fraction: float) -> None:
            self._checkpoint(observer)
            observer.progressed((start + fraction * weight) / total, name)

        for group in groups:
            weight, outcome = _expected_seconds(group), Outcome()
            # Now rather than while the next group is being timed.
            self._checkpoint(observer, seconds_ahead=weight)
            progress = functools.partial(on_progress, done, weight, group.suite)
            progress(0.0)
            try:
                supervisor.run(group, outcome, progress)
            finally:
                model = supervisor.inventory(group.backend, group.device).facts["model"]
                rows = builder.rows(group, outcome.measurements, model)
                report.benchmarks += rows
                report.failed += outcome.failed
                report.skipped += outcome.skipped
                if rows or outcome.failed:
                    section = Section(
                        group.suite, group.backend, group.params, rows, outcome.failed
                    )
                    self._unsaved.append(section)
            done += weight


def _expected_seconds(group: Group) -> float:
    """A guess, by which the progress bar weighs one group against another."""
    settings = group.settings
    passes = 8 * group.op.bytes_moved() / BACKENDS[group.backend].usual_bytes_per_second
    sampling = max(settings.min_time.seconds, settings.max_time / 2) * settings.repetitions
    return (len(group.cases) + 2) * (max(passes, sampling) + 1e-3)

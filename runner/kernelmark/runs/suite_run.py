"""A whole run, from a suite file to a report. The command line and `kernelmark.run` share it."""

from __future__ import annotations

import contextlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from kernelmark.backends.registry import BACKENDS
from kernelmark.model.case import Group
from kernelmark.model.errors import MissingBackend, UsageError, unknown
from kernelmark.model.kernel import UserFunction
from kernelmark.report import files
from kernelmark.report.context import describe_run
from kernelmark.report.model import Report, Section
from kernelmark.report.observer import Observer
from kernelmark.report.reading import read_report
from kernelmark.runs import resuming
from kernelmark.runs.against import RevisionComparison
from kernelmark.runs.builds import Builds
from kernelmark.runs.group_run import Engine, GroupRun
from kernelmark.runs.plan import Plan, make_plan, select
from kernelmark.runs.revision import checked_out
from kernelmark.runs.rows import RowBuilder
from kernelmark.suite.document import Node
from kernelmark.suite.earlier import earlier_kernels
from kernelmark.suite.expand import Overrides, load_suites
from kernelmark.worker.pool import Pool, libraries_for
from kernelmark.worker.templates import Template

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
    document: Node | None = None  # In the place of the file's content.


class SuiteRun:
    """`report` holds what has finished, even after an exception."""

    def __init__(self, request: Request, pool: Pool) -> None:
        if request.fail_above is not None and request.against is None:
            raise UsageError("--fail-above needs --against REV, or else `bench compare`")
        if request.against is not None and request.dry_run:
            raise UsageError("--against needs times, which a dry run does not take")
        self._request, self._pool = request, pool
        self.report = Report({})
        self._suites = load_suites(request.suite_file, pool, request.overrides, request.document)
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
        request, report, pool = self._request, self.report, self._pool
        with contextlib.ExitStack() as stack:
            revision = None
            if request.against is not None:
                copy = checked_out(request.against, self._groups, request.suite_file.parent)
                revision = stack.enter_context(copy)
                earlier_file = revision.then(request.suite_file)
                if not request.document:
                    revision.kernels = earlier_kernels(earlier_file, self._groups)
            plan = self._plan()
            if revision:
                report.context |= {"against": revision.title, "against_commit": revision.commit}
            remaining = self._resume(plan) if self._earlier else plan.groups
            report.context["incomplete"] = True
            stack.callback(self._save, observer)
            templates = self._start_templates(remaining)
            builds, against = Builds(pool, revision), RevisionComparison(self._groups)
            builds.run(remaining, lambda fraction: observer.progressed(fraction, "compiling"))
            # None may still be importing its libraries while a kernel is timed.
            for template in templates:
                template.wait_until_ready()
            engine = Engine(pool, builds, request.dry_run, revision, request.fail_above)
            self._run_groups(remaining, engine, against, observer)
            # A signal could yet cut the last save short.
            self._save(observer, is_final=False)
            if revision:
                report.comparison = against.comparison(revision.title, report, request.fail_above)
            del report.context["incomplete"]
        if not (report.benchmarks or report.failed):
            reasons = dict.fromkeys(skip.message for skip in report.skipped)
            raise UsageError(f"nothing to run, since every case is skipped: {'; '.join(reasons)}")

    def _plan(self) -> Plan:
        request, pool = self._request, self._pool
        for backend in request.require:
            if backend not in BACKENDS:
                raise UsageError(f"--require: {unknown('back end', backend, BACKENDS)}")
            if reason := pool.inventory(backend).unavailable:
                raise MissingBackend(f"the {backend} back end is required: {reason}")
        plan = make_plan(self._groups, pool, sides=1 + (request.against is not None))
        facts = {"cpu": pool.inventory("cpu").facts}
        for group in plan.groups:
            place = group.backend if group.device is None else f"{group.backend}_{group.device}"
            facts[place] = pool.inventory(group.backend, group.device).facts
        context = describe_run(request.suite_file, self._suites.variables, facts)
        context |= resuming.digests(self._suites.groups, pool.pin_source)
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

    def _start_templates(self, groups: list[Group]) -> list[Template]:
        kinds = {
            (group.backend, group.device, libraries_for(case.kernel.code, group.op.signature))
            for group in groups
            for case in group.cases
            if isinstance(case.kernel.code, UserFunction)
        }
        return [self._pool.prepare_template(*kind) for kind in kinds]

    def _run_groups(
        self, groups: list[Group], engine: Engine, against: RevisionComparison, observer: Observer
    ) -> None:
        builder, report = RowBuilder(self.report.benchmarks), self.report
        total, done = sum(map(_expected_seconds, groups)), 0.0
        for group in groups:
            weight, fraction_done = _expected_seconds(group), 0.0

            def on_progress(
                fraction: float | None = None,
                group: Group = group,
                done: float = done,
                weight: float = weight,
            ) -> None:
                nonlocal fraction_done
                fraction_done = fraction_done if fraction is None else fraction
                self._checkpoint(observer)
                observer.progressed((done + fraction_done * weight) / total, group.suite)

            # Now rather than while the next group is being timed.
            self._checkpoint(observer, seconds_ahead=weight)
            self._pool.shared.on_wait = on_progress
            run = GroupRun(group, engine, on_progress)
            try:
                run.run()
            finally:
                outcome = run.present
                model = self._pool.inventory(group.backend, group.device).facts["model"]
                rows = builder.rows(group, outcome.measurements, model)
                report.benchmarks += rows
                report.failed += outcome.failed
                report.skipped += outcome.skipped
                if rows or outcome.failed:
                    section = Section(
                        group.suite, group.backend, group.params, rows, outcome.failed
                    )
                    self._unsaved.append(section)
            if engine.revision:
                against.add(run.earlier, outcome)
            done += weight


def _expected_seconds(group: Group) -> float:
    """A guess, by which the progress bar weighs one group against another."""
    settings = group.settings
    passes = 8 * group.op.signature.bytes_moved / BACKENDS[group.backend].usual_bytes_per_second
    sampling = max(settings.min_time.seconds, settings.max_time / 2) * settings.repetitions
    return (len(group.cases) + 2) * (max(passes, sampling) + 1e-3)

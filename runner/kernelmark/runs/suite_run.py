"""A whole run, from a suite file to a report. The command line and `kernelmark.run` share it."""

from __future__ import annotations

import contextlib
import time
from pathlib import Path

from kernelmark.backends.registry import BACKENDS
from kernelmark.model.case import Group
from kernelmark.model.errors import MissingBackend, UsageError, unknown
from kernelmark.model.kernel import UserFunction
from kernelmark.report import files
from kernelmark.report.context import describe_run
from kernelmark.report.kinds import report_kind
from kernelmark.report.model import Failure, Report, Section
from kernelmark.report.observer import Observer
from kernelmark.report.reading import read_report
from kernelmark.report.scores import with_scores
from kernelmark.runs import resuming, shards, sides
from kernelmark.runs.builds import Builds
from kernelmark.runs.engine import Engine
from kernelmark.runs.group_run import run_for
from kernelmark.runs.invalid import excuse_invalid
from kernelmark.runs.outcome import Run
from kernelmark.runs.plan import Plan, make_plan, name_filter
from kernelmark.runs.precompiling import precompile
from kernelmark.runs.profiling import add_profile_commands
from kernelmark.runs.provenance import Provenance
from kernelmark.runs.request import Request
from kernelmark.runs.revisions.against import RevisionComparison
from kernelmark.runs.revisions.revision import Revision
from kernelmark.runs.rows import RowBuilder
from kernelmark.runs.search.group_search import GroupSearch
from kernelmark.runs.search.tuner import Tuner
from kernelmark.system import math_libraries, scratch
from kernelmark.worker.file_versions import is_users
from kernelmark.worker.pool import Pool, libraries_for
from kernelmark.worker.templates import Template

_LATER_KEYS = ("dry_run", "incomplete", "against", "against_commit")  # Of the context.


class SuiteRun:
    def __init__(self, request: Request, pool: Pool) -> None:
        self._request, self._pool = request, pool
        self._new = Report({})  # Without what is resumed.
        self._resumption: resuming.Resumption | None = None
        self._builds: Builds | None = None
        self._suites = request.load(pool)
        self._selected = request.select(self._suites)
        self._groups = request.own_groups(self._selected)
        self._tuner = Tuner(request.budget, self._suites.groups) if request.budget else None
        self._earlier = read_report(request.resume) if request.resume else None
        # Then its rows may come from several machines.
        self._is_spread = bool(request.shard or (self._earlier and self._earlier.is_spread))
        self.kind, self.file = report_kind(request.dry_run), None
        if target := request.json or request.resume:
            self.file = files.ReportFile(files.OutputFile(target, self.kind, self.files_read))
        self._unsaved: list[Section] = []
        scratch.clear_abandoned()

    @property
    def report(self) -> Report:
        """What has finished, even after an exception."""
        resumption = self._resumption
        return with_scores(resumption.joined(self._new, self._groups) if resumption else self._new)

    def files_read(self) -> dict[Path | str, str]:
        """Those that are known so far, each with what it is. No output may replace one."""
        built = [product.files_read for product in self._builds.products()] if self._builds else []
        read = (path for paths in (*built, *self._pool.shared.loaded.values()) for path in paths)
        roles: dict[Path | str, str] = {p: "a file that the run reads" for p in read if is_users(p)}
        return roles | self._request.files_named(self._suites.groups)

    def execute(self, observer: Observer) -> None:
        request, new, pool = self._request, self._new, self._pool
        with contextlib.ExitStack() as stack:
            revision, self._groups = sides.open_other(
                request, self._suites, self._selected, self._groups, pool, stack
            )
            groups = self._plan(revision).groups
            templates = self._start_templates(groups)
            # Even what has been measured, since only a build can tell whether it is out of date.
            self._builds = builds = Builds(pool)
            both = [*groups, *(revision.groups(groups) if revision else ())]
            builds.run(
                self._to_build(both), lambda fraction: observer.progressed(fraction, "compiling")
            )
            provenance = Provenance(request.suite_file.parent, pool.shared, builds)
            if self._earlier:
                groups = self._resume(self._earlier, groups, provenance)
            both = [*groups, *(revision.groups(groups) if revision else ())]
            unbuilt = precompile(
                self._to_build(both), pool, lambda done: observer.progressed(done, "compiling")
            )
            new.context["incomplete"] = True
            stack.callback(self._save, observer)
            # None may still be importing its libraries while a kernel is timed.
            for template in templates:
                template.wait_until_ready()
            earlier = revision.cases if revision else {}
            engine = Engine(
                pool, builds, request.dry_run, earlier, request.fail_above, unbuilt, request.explain
            )
            against = (
                sides.comparison(request, engine, revision, self._groups, new.skipped)
                if revision
                else None
            )
            self._run_groups(groups, engine, against, provenance, observer)
            # A signal could yet cut the last save short.
            self._save(observer, is_final=False)
            if revision and against:
                removed = filter(name_filter(request.filter), revision.removed)
                new.comparison = against.comparison(list(removed))
            del new.context["incomplete"]
        if not (request.shard or request.sides):
            self.report.check_something_ran()

    def _to_build(self, groups: list[Group]) -> list[Group]:
        return self._tuner.to_build(groups, self._earlier) if self._tuner else groups

    def _plan(self, revision: Revision | None) -> Plan:
        request, pool = self._request, self._pool
        for backend in request.require:
            if backend not in BACKENDS:
                raise UsageError(f"--require: {unknown('back end', backend, BACKENDS)}")
            if reason := pool.inventory(backend).unavailable:
                raise MissingBackend(f"the {backend} back end is required: {reason}")
        plan = make_plan(self._groups, pool, sides=1 + request.is_comparison)
        facts = {"cpu": pool.inventory("cpu").facts}
        for group in plan.groups:
            place = group.backend if group.device is None else f"{group.backend}_{group.device}"
            facts[place] = pool.inventory(group.backend, group.device).facts
        context = describe_run(request.suite_file, self._suites.variables, facts)
        context |= self._suites.context
        context["suite_digest"] = resuming.suite_digest(self._suites.groups) + "-tune" * bool(
            self._tuner
        )
        if request.shard:
            context |= request.describe_shard(request.shard, self._selected)
        if request.filter:
            context["filter"] = request.filter
        if request.dry_run:
            context["dry_run"] = True
        if taken := request.context.keys() & {*context, *_LATER_KEYS}:
            raise UsageError(f"--benchmark_context: the report has its own {min(taken)!r}")
        if revision:
            context |= {
                "against": revision.title,
                "against_commit": revision.commit and revision.commit.id,
            }
        self._new.context, self._new.skipped = {**context, **request.context}, plan.skipped
        try:
            if self._earlier:
                resuming.check_origin(self._earlier, self._new, self._suites.groups)
        except ValueError as error:
            raise UsageError(f"--resume: {request.resume} {error}") from None
        for file in {case.kernel.file for group in plan.groups for case in group.cases}:
            if file and file.suffix == ".py":
                pool.pin_source(file)
        return plan

    def _resume(self, earlier: Report, planned: list[Group], provenance: Provenance) -> list[Group]:
        """Gives what is left to run."""
        self._resumption = resumption = resuming.Resumption(
            earlier, self._suites.groups, planned, provenance, self._request.is_comparison
        )
        if self._is_spread:
            resumption.keep_only_whole(shards.units(planned).values())
        if self._tuner:
            return self._tuner.resume(earlier, planned, resumption.holding, provenance)
        narrowed = (g.only(lambda case: case.name not in resumption.holding) for g in planned)
        return [group for group in narrowed if group.cases]

    def _save(self, observer: Observer, is_final: bool = True) -> None:
        if self.file and (is_final or not self.file.is_stream):
            self.file.save(self.saved_report())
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
        self,
        groups: list[Group],
        engine: Engine,
        against: RevisionComparison | None,
        provenance: Provenance,
        observer: Observer,
    ) -> None:
        builder = RowBuilder(self._resumption.holding_rows() if self._resumption else ())
        report, total, done = self._new, sum(map(_expected_seconds, groups)), 0.0
        # The last group's time over its guess. A dry run or a failure takes far less than that.
        pace = 1.0
        for number, group in enumerate(groups):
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
                observer.progressed(
                    (done + fraction_done * weight) / total, group.suite or group.op.name
                )

            # Now rather than while the next group is being timed.
            self._checkpoint(observer, seconds_ahead=weight * min(pace, 1))
            start = time.monotonic()
            run: Run
            self._pool.shared.on_wait = on_progress
            if self._tuner:
                left = len(groups) - number
                run = self._tuner.search(group, left, engine, on_progress, observer.ranked)
            else:
                group, run = run_for(group, engine, on_progress)
            try:
                run.run()
            finally:
                outcome = run.present
                shown = self._account_for_variants(group, run, engine, provenance)
                model = self._pool.inventory(group.backend, group.device).facts["model"]
                rows = builder.rows(group, outcome.measurements, model)
                rows = [row.placed(report.context) for row in rows] if self._is_spread else rows
                if not self._request.document:
                    add_profile_commands(rows, self._request.suite_file, self._request.overrides)
                for libraries in self._pool.math_libraries.values():
                    math_libraries.add_to(report.context, libraries)
                report.benchmarks += provenance.record(group, rows, report)
                report.failed += provenance.record(group, outcome.failed, report)
                report.skipped += outcome.skipped
                if rows or shown:
                    section = Section(group.suite, group.backend, group.params, rows, shown)
                    self._unsaved.append(section)
            if against:
                against.add(group, run.earlier, outcome)
            done, pace = done + weight, (time.monotonic() - start) / weight

    def _account_for_variants(
        self, group: Group, run: Run, engine: Engine, provenance: Provenance
    ) -> list[Failure]:
        """Gives the failures that the group's table should show."""
        outcome = run.present
        if self._tuner and isinstance(run, GroupSearch):
            self._tuner.record(run, provenance, self._new)
            if self._resumption and run.has_ended:
                self._resumption.forget(group)
            return [failure for failure in outcome.failed if not failure.defines]
        passed = self._resumption.kernels_holding.get(group.suite, ()) if self._resumption else ()
        worked = {measurement.name for measurement in run.earlier.measurements}
        excuse_invalid(group, outcome, engine.builds, passed, kept=worked)
        return outcome.failed


def _expected_seconds(group: Group) -> float:
    """A guess, by which the progress bar weighs one group against another."""
    passes = 8 * group.op.signature.bytes_moved / BACKENDS[group.backend].usual_bytes_per_second
    sampling = group.settings.expected_seconds
    return (len(group.cases) + 2) * (max(passes, sampling) + 1e-3)

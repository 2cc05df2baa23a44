"""A whole run, from a suite file to a report. The command line and `kernelmark.run` share it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any, Protocol

import msgspec

from kernelmark.backends import BACKENDS
from kernelmark.case import Group
from kernelmark.engine.plan import Plan, make_plan, select
from kernelmark.engine.supervisor import Outcome, Supervisor
from kernelmark.errors import MissingBackend, UsageError, unknown
from kernelmark.results import files
from kernelmark.results.context import describe_run
from kernelmark.results.model import Report, Section
from kernelmark.results.rows import RowBuilder
from kernelmark.suite.expand import Overrides, load_suites


class Observer(Protocol):
    """Told of a run as it goes."""

    def progressed(self, fraction: float, activity: str) -> None: ...

    def finished(self, section: Section) -> None: ...


class _Silent:
    def progressed(self, fraction: float, activity: str) -> None:
        pass

    def finished(self, section: Section) -> None:
        pass


@dataclass(frozen=True)
class Request:
    suite_file: Path
    overrides: Overrides
    filter: str | None = None
    require: Sequence[str] = ()
    dry_run: bool = False
    json: Path | None = None


class Run:
    """`report` holds what has finished, even after an exception."""

    def __init__(self, request: Request) -> None:
        self._request = request
        self.report = Report({})
        self._suites = load_suites(request.suite_file, request.overrides)
        self._groups = select(self._suites.groups, request.filter)
        if request.json and request.json.resolve() == request.suite_file.resolve():
            raise UsageError(f"--json: {request.json} is the suite file")
        self.file = files.ReportFile(request.json) if request.json else None

    def execute(self, observer: Observer) -> None:
        with Supervisor(self._request.dry_run) as supervisor:
            supervisor.hire()
            plan = self._plan(supervisor)
            try:
                self._run_groups(plan.groups, supervisor, observer)
            finally:
                if self.file:
                    self.file.save(self.report)
        if not (self.report.benchmarks or self.report.failed):
            reasons = dict.fromkeys(skip.message for skip in self.report.skipped)
            raise UsageError(f"nothing to run, since every case is skipped: {'; '.join(reasons)}")

    def _plan(self, supervisor: Supervisor) -> Plan:
        request = self._request
        for backend in request.require:
            if backend not in BACKENDS:
                raise UsageError(f"--require: {unknown('back end', backend, BACKENDS)}")
            if obstacle := supervisor.inventory(backend).obstacle:
                raise MissingBackend(f"the {backend} back end is required: {obstacle}")
        plan = make_plan(self._groups, supervisor.inventory)
        facts = {"cpu": supervisor.inventory("cpu").facts}
        for group in plan.groups:
            place = group.backend if group.device is None else f"{group.backend}_{group.device}"
            facts[place] = supervisor.inventory(group.backend, group.device).facts
        self.report.context = describe_run(request.suite_file, self._suites.variables, facts)
        if request.dry_run:
            self.report.context["dry_run"] = True
        self.report.skipped = plan.skipped
        return plan

    def _run_groups(self, groups: list[Group], supervisor: Supervisor, observer: Observer) -> None:
        builder, report = RowBuilder(), self.report
        total, done = sum(map(_expected_seconds, groups)), 0.0
        for group in groups:
            weight = _expected_seconds(group)

            def on_progress(
                fraction: float,
                start: float = done,
                weight: float = weight,
                name: str = group.suite,
            ) -> None:
                observer.progressed((start + fraction * weight) / total, name)

            on_progress(0.0)
            outcome = Outcome()
            try:
                supervisor.run(group, outcome, on_progress)
            finally:
                model = supervisor.inventory(group.backend, group.device).facts["model"]
                rows = builder.rows(group, outcome.measurements, model)
                report.benchmarks += rows
                report.failed += outcome.failed
                report.skipped += outcome.skipped
            done += weight
            if self.file:
                self.file.checkpoint(report)
            if rows or outcome.failed:
                section = Section(group.suite, group.backend, group.params, rows, outcome.failed)
                observer.finished(section)


def _expected_seconds(group: Group) -> float:
    """A guess, by which the progress bar weighs one group against another."""
    settings = group.settings
    passes = 8 * group.op.bytes_moved() / BACKENDS[group.backend].usual_bytes_per_second
    sampling = max(settings.min_time.seconds, settings.max_time / 2) * settings.repetitions
    return (len(group.cases) + 2) * (max(passes, sampling) + 1e-3)


def _as_text(value: object) -> str:
    is_list = isinstance(value, Sequence) and not isinstance(value, str)
    return ",".join(map(str, value)) if is_list else str(value)  # type: ignore[call-overload]


def run(
    path: str | PathLike[str],
    *,
    filter: str | None = None,
    min_time: str | float | None = None,
    threads: int | str | Sequence[int | str] | None = None,
    repetitions: int | None = None,
    set: Mapping[str, object] | None = None,
    require: Sequence[str] = (),
    dry_run: bool = False,
    json: str | PathLike[str] | None = None,
) -> dict[str, Any]:
    """Runs a suite file, and returns the report that `bench run` would save.

    The options are that command's flags. Nothing is printed, or saved unless `json` is given.
    Raises UsageError where the command would exit with 2.
    """
    given = {"min_time": min_time, "threads": threads, "repetitions": repetitions}
    overrides = Overrides(
        {key: _as_text(value) for key, value in given.items() if value is not None},
        {key: _as_text(value) for key, value in (set or {}).items()},
    )
    required = [require] if isinstance(require, str) else require
    target = None if json is None else Path(json)
    execution = Run(Request(Path(path), overrides, filter, required, dry_run, target))
    execution.execute(_Silent())
    report: dict[str, Any] = msgspec.to_builtins(execution.report)
    return report

"""From a duel with a revision to the comparison in a report."""

from collections.abc import Callable, Sequence

from msgspec.structs import replace

from kernelmark.model.case import Group
from kernelmark.report.comparison import Result, Side, compare
from kernelmark.report.model import NANOSECONDS_IN, Report, Row
from kernelmark.runs.duel import Duel
from kernelmark.runs.revision import Revision
from kernelmark.stats.intervals import Evidence
from kernelmark.worker.supervisor import Supervisor


def compare_with(
    revision: Revision,
    report: Report,
    groups: Sequence[Group],
    supervisor: Supervisor,
    fail_above: float | None,
    on_progress: Callable[[float], None],
) -> None:
    """Sets `report.comparison`, once the report has the working tree's results."""
    groups = [group.only(lambda case: case.kernel.is_users) for group in groups]
    passed = {row.run_name for row in report.benchmarks}
    duel = Duel(revision, supervisor, fail_above)
    duel.run([group.only(lambda case: case.name in passed) for group in groups], on_progress)

    broken = {failure.name for failure in report.failed}
    duel.check_old_side([group.only(lambda case: case.name in broken) for group in groups])

    # A kernel may fail only now.
    lost = {failure.name for failure in duel.new.failed}
    report.benchmarks = [row for row in report.benchmarks if row.run_name not in lost]
    report.failed += duel.new.failed

    effects = {case.name: group.settings.min_effect for group in groups for case in group.cases}
    new = {name: got for name, got in Side.of("", report).results.items() if name in effects}
    new |= {skip.name: skip for skip in duel.new.skipped}
    old: dict[str, Result] = {}
    for name, record in duel.records.items():
        if isinstance(row := new[name], Row) and record.speedups:
            before, after = (time * NANOSECONDS_IN["s"] for time in record.median_times())
            old[name] = replace(row, real_time=before, relative_error=record.old_error, warnings=[])
            new[name] = replace(row, real_time=after)
    old |= {failure.name: failure for failure in duel.old.failed}
    old |= {skip.name: skip for skip in duel.old.skipped}

    def weigh(before: Row, after: Row) -> tuple[Evidence, float]:
        return duel.records[after.run_name].evidence(), effects[after.run_name]

    sides = Side(revision.title, old), Side("the working tree", new)
    report.comparison = compare(*sides, weigh, fail_above, paired=True, notes=[])
    for change in report.comparison.cases:
        # That may as well be for want of an untracked file.
        if change.status == "fixed" and getattr(old[change.name], "status", "") == "error":
            change.status = "skipped"
        elif change.status == "compared":
            record = duel.records[change.name]
            change.pairs, change.timed_seconds = len(record.speedups), record.timed_seconds

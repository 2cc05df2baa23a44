"""From the results of both sides of `--against` to the comparison in a report."""

from collections.abc import Sequence

from msgspec.structs import replace

from kernelmark.model.case import Group
from kernelmark.report.comparison import Result, Side, compare
from kernelmark.report.model import NANOSECONDS_IN, Comparison, Report, Row
from kernelmark.runs.outcome import Measurement, Outcome
from kernelmark.stats import series
from kernelmark.stats.intervals import Evidence
from kernelmark.stats.series import Series


class RevisionComparison:
    """Collects the groups as they finish."""

    def __init__(self, groups: Sequence[Group]) -> None:
        self._min_effects = {
            case.name: group.settings.min_effect
            for group in groups
            for case in group.cases
            if case.kernel.is_users
        }
        self._earlier: dict[str, Result | Measurement] = {}
        self._series: dict[str, tuple[Series, Series]] = {}

    def add(self, earlier: Outcome, present: Outcome) -> None:
        self._earlier |= {failure.name: failure for failure in earlier.failed}
        self._earlier |= {skip.name: skip for skip in earlier.skipped}
        timed = {old.name: old for old in earlier.measurements if old.repetitions}
        for new in present.measurements:
            if old := timed.get(new.name):
                self._earlier[new.name] = old
                self._series[new.name] = old.repetitions[0].series, new.repetitions[0].series

    def comparison(self, title: str, report: Report, fail_above: float | None) -> Comparison:
        results = Side.of("", report).results
        new = {name: got for name, got in results.items() if name in self._min_effects}
        old: dict[str, Result] = {}
        for name, earlier in self._earlier.items():
            if not isinstance(earlier, Measurement):
                old[name] = earlier
            elif isinstance(row := new[name], Row):
                before, after = (s.median().value * NANOSECONDS_IN["s"] for s in self._series[name])
                error = earlier.accuracy.relative_error if earlier.accuracy else None
                old[name] = replace(row, real_time=before, relative_error=error, warnings=[])
                new[name] = replace(row, real_time=after)

        def weigh(before: Row, after: Row) -> tuple[Evidence, float]:
            return series.speedup(*self._series[after.run_name]), self._min_effects[after.run_name]

        sides = Side(title, old), Side("the working tree", new)
        comparison = compare(*sides, weigh, fail_above, paired=True, notes=[])
        for change in comparison.cases:
            # That may as well be for want of an untracked file.
            if change.status == "fixed" and getattr(old[change.name], "status", "") == "error":
                change.status = "skipped"
            elif change.status == "compared":
                before_series, after_series = self._series[change.name]
                change.pairs = len(before_series.ratios(after_series))
                change.timed_seconds = before_series.seconds + after_series.seconds
        return comparison

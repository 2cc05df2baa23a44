"""From the results of two sides that took turns to the comparison in a report."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from kernelmark.model.case import Case, Group
from kernelmark.report.comparison import Result, Side, compare
from kernelmark.report.model import Comparison, Failure, Row, Skip
from kernelmark.runs.engine import Engine
from kernelmark.runs.outcome import Outcome
from kernelmark.runs.revisions.revision import Revision
from kernelmark.runs.revisions.shared_code import SharedCode
from kernelmark.runs.rows import RowBuilder
from kernelmark.stats import series
from kernelmark.stats.intervals import Evidence
from kernelmark.stats.series import Series


def _results(group: Group, outcome: Outcome) -> dict[str, Result]:
    """Each time is that of the first repetition, in which the sides took turns."""
    timed = [
        replace(m, repetitions=m.repetitions[:1]) for m in outcome.measurements if m.repetitions
    ]
    alone = replace(group, cases=tuple(replace(case, baseline=None) for case in group.cases))
    results: list[Result] = [
        *RowBuilder().rows(alone, timed, ""),
        *outcome.failed,
        *outcome.skipped,
    ]
    return {result.name: result for result in results}


def _did_not_exist(revision: Revision, case: Case, result: Result | None) -> bool:
    if not (isinstance(result, Failure) and result.status == "error"):
        return False
    function = getattr(case.kernel.place, "name", None)
    return case.name in revision.unlisted or f"has no attribute {function!r}" in result.message


class RevisionComparison:
    """Collects the groups as they finish."""

    def __init__(
        self,
        engine: Engine,
        suite_file: Path,
        old: Revision,
        new: Revision,
        skipped: Sequence[Skip],
    ) -> None:
        """`skipped` are users' cases that this machine cannot run."""
        self._engine, self._suite_file, self._old, self._new = engine, suite_file, old, new
        self._shared = (
            old.checkout and old.commit and SharedCode(old.checkout, old.commit, new.commit)
        )
        self._before: dict[str, Result] = {}
        self._after: dict[str, Result] = {skip.name: skip for skip in skipped}
        self._not_compared = {skip.name: skip.message for skip in skipped}
        self._series: dict[str, tuple[Series, Series, float]] = {}  # With the least effect.

    def add(self, group: Group, earlier: Outcome, present: Outcome) -> None:
        before, after = _results(group, earlier), _results(group, present)
        for case in (case for case in group.cases if case.kernel.is_users):
            old, new = before.get(case.name), after[case.name]
            if self._new.commit and _did_not_exist(self._new, case, new):
                continue
            self._after[case.name] = new
            if old and not _did_not_exist(self._old, self._old.cases[case.name], old):
                self._before[case.name] = old
            reason = self._reason_not_to_compare(group, case)
            if reason and case.name in self._old.unlisted:
                self._before.pop(case.name, None)
            elif reason:
                self._not_compared[case.name] = f"in {self._old.title}: {reason}"
            elif isinstance(old, Row) and not self._is_in_repository(group, case):
                reason = "none of its code is in the repository"
                self._before[case.name] = self._after[case.name] = Skip(case.name, "", reason)
        old_series = {
            m.name: m.repetitions[0].series for m in earlier.measurements if m.repetitions
        }
        for now in (m for m in present.measurements if m.name in old_series):
            sides = old_series[now.name], now.repetitions[0].series
            self._series[now.name] = (*sides, group.settings.min_effect)

    def _files(self, group: Group, case: Case) -> set[str]:
        product = self._engine.builds.product(case.kernel, group)
        loaded = self._engine.pool.shared.loaded.get(case.kernel.place, {})
        return {*loaded, *(product.files_read if product else ())}

    def _is_in_repository(self, group: Group, case: Case) -> bool:
        checkout, old = self._old.checkout, self._old.cases[case.name]
        if old.kernel.file or not checkout:
            return True
        return any(file.startswith(f"{checkout.copy}/") for file in self._files(group, old))

    def _reason_not_to_compare(self, group: Group, case: Case) -> str | None:
        old = self._before.get(case.name)
        if isinstance(old, Failure) and old.status == "error":
            return old.message
        if isinstance(old, Row) and self._shared:
            explained = {*self._files(group, case), str(self._suite_file.resolve())}
            return self._shared.reason(self._files(group, self._old.cases[case.name]), explained)
        return self._old.unusable.get(case.name)

    def comparison(self, removed: Sequence[str]) -> Comparison:
        def weigh(before: Row, after: Row) -> tuple[Evidence, float]:
            old, new, min_effect = self._series[after.run_name]
            return series.speedup(old, new), min_effect

        gone: dict[str, Result] = {name: Skip(name, "", "") for name in removed}
        comparison = compare(
            Side(self._old.title, self._before | gone, self._old.old_names),
            Side(self._new.title, self._after),
            weigh,
            self._engine.fail_above,
            paired=True,
            notes=[*self._old.notes, *self._new.notes],
            not_compared=self._not_compared,
        )
        for change in comparison.cases:
            if change.status == "compared":
                before, after, _ = self._series[change.name]
                change.pairs = len(before.ratios(after))
                change.timed_seconds = before.seconds + after.seconds
        return comparison

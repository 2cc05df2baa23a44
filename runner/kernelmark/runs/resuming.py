"""Deciding which results of an earlier report still hold, and joining them to the new ones."""

import functools
from collections.abc import Iterable, Sequence

from msgspec import UNSET
from msgspec.structs import replace

from kernelmark.model.case import Group
from kernelmark.report.model import Failure, Report, Row
from kernelmark.runs.provenance import Provenance, Result, has_users_code
from kernelmark.system import digests

_MACHINE = ("host_name", "num_cpus", "cpu_instruction_set")
_SOFTWARE = tuple(
    f"{name}_version" for name in ("library", "python", "numpy", "ml_dtypes", "torch")
)


def suite_digest(groups: Sequence[Group]) -> str:
    return digests.of_values(
        *(
            (g.op.name, g.settings, [(c.name, c.baseline, c.kernel.rounding) for c in g.cases])
            for g in groups
        )
    )


def check_origin(earlier: Report, report: Report, groups: Sequence[Group]) -> None:
    """Raises ValueError with the reason why `report` cannot carry on from `earlier`."""
    then, now = earlier.context, report.context
    if "kernelmark_format" not in then:
        raise ValueError("was not written by kernelmark")
    if then.get("shard") != now.get("shard"):
        given = f"--shard {then['shard']}" if "shard" in then else "no --shard"
        raise ValueError(f"was made with {given}; give the same")
    machine = () if earlier.is_spread else (*_MACHINE, *(k for k in now if k.endswith("_model")))
    for key in (*machine, *_SOFTWARE):
        if then.get(key, now.get(key)) != now.get(key):
            raise ValueError(
                f"is from another machine or version: its {key} is {then[key]!r}, "
                f"not {now.get(key)!r}"
            )
    if earlier.is_dry_run != report.is_dry_run:
        raise ValueError(f"is {'' if earlier.is_dry_run else 'not '}of a dry run, unlike this one")
    if "against" in then and "against" not in now:
        raise ValueError(f"was made with --against {then['against']}; give that again")
    names = _names(groups)
    if stray := next((name for name in _results(earlier) if name not in names), None):
        raise ValueError(f"is from another suite, which had the case {stray}")
    if then.get("suite_digest") != now["suite_digest"]:
        raise ValueError("is from another suite, or from this one with other settings or flags")


def _names(groups: Iterable[Group]) -> set[str]:
    return {case.name for group in groups for case in group.cases}


def _results(report: Report) -> dict[str, Row | Failure]:
    return {result.case_name: result for result in report.results()}


class Resumption:
    """An earlier result stays in the report until a new one takes its place."""

    def __init__(
        self,
        earlier: Report,
        groups: Sequence[Group],
        planned: Sequence[Group],
        provenance: Provenance,
        is_against: bool,
    ) -> None:
        """`groups` are all of the suite's, and `planned` are those that this run may run."""
        self._earlier, results, runnable = earlier, _results(earlier), _names(planned)
        # Any other failure may be the machine's doing, or come from a file that it never loaded.
        again = {failure.name for failure in earlier.failed if failure.status != "wrong"}
        changed, paired = set[str](), set[str]()
        for group in groups:
            for case in group.cases:
                if (result := results.get(case.name)) and has_users_code(group, case):
                    then = earlier.loaded.get(result.loaded or "")
                    if not then or provenance.has_changed(group, case, then, case.name in runnable):
                        changed.add(case.name)
                # These take turns with the revision, whose samples no report keeps.
                if is_against and case.kernel.is_users:
                    paired.add(case.name)
        changed |= {name for name, result in results.items() if result.out_of_date}
        self._out_of_date = self._with_dependents(changed)
        again = (again | self._with_dependents(paired & runnable)) & runnable
        self.holding = results.keys() - self._out_of_date - again

    def _with_dependents(self, names: set[str]) -> set[str]:
        """A speed-up goes with its baseline."""
        return names | {row.run_name for row in self._earlier.benchmarks if row.baseline in names}

    def keep_only_whole(self, units: Iterable[Sequence[Group]]) -> None:
        """Cases that are compared with each other must not come from different machines."""
        settled = self.holding | {skip.name for skip in self._earlier.skipped}
        for names in map(_names, units):
            # A search's report has only its finalists, and it measures all of those again.
            if not (names <= settled or self._earlier.searches):
                self.holding -= names

    def holding_rows(self) -> list[Row]:
        return [row for row in self._earlier.benchmarks if row.run_name in self.holding]

    @functools.cached_property
    def kernels_holding(self) -> dict[str, set[str]]:
        """By suite."""
        found: dict[str, set[str]] = {}
        for row in self.holding_rows():
            found.setdefault(row.suite, set()).add(row.kernel)
        return found

    def forget(self, group: Group) -> None:
        """A search has a new final, which may have other variants in it than the last."""
        names, earlier = _names([group]), self._earlier
        self.holding -= names
        self._earlier = replace(
            earlier,
            benchmarks=[row for row in earlier.benchmarks if row.run_name not in names],
            failed=[failure for failure in earlier.failed if failure.name not in names],
            skipped=[skip for skip in earlier.skipped if skip.name not in names],
            winners=[winner for winner in earlier.winners or () if winner.name not in names],
        )

    def joined(self, new: Report, selected: Sequence[Group]) -> Report:
        """The report of both runs. `selected` are the groups that passed the filter."""
        earlier = self._earlier
        rows = self._join(earlier.benchmarks, new.benchmarks, new)
        failed = self._join(earlier.failed, new.failed, new)
        results: list[Row | Failure] = [*rows, *failed]
        context = earlier.context | new.context
        if "filter" not in new.context:
            context.pop("filter", None)
        if "incomplete" not in new.context:
            context.pop("incomplete", None)
            context.pop("missing_parts", None)
        if any(result.out_of_date for result in results):
            context["incomplete"] = True
        if _results(earlier).keys() - _results(new).keys():
            context["date"] = earlier.context.get("date")
        # The context names a commit only if it is that of every result.
        context["git_commit"] = None
        if len(commits := {result.git_commit for result in results}) == 1:
            context["git_commit"] = commits.pop()
            rows = [replace(row, git_commit=UNSET) for row in rows]
            failed = [replace(failure, git_commit=UNSET) for failure in failed]
        # A finished search does not try its invalid variants again.
        looked_at = {skip.name for skip in new.skipped} if earlier.searches else _names(selected)
        skipped = [skip for skip in earlier.skipped if skip.name not in looked_at]
        skipped += [skip for skip in new.skipped if skip.name not in self.holding]
        searches = {s.place: s for report in (earlier, new) for s in report.searches or ()}
        used = {result.loaded for result in results} | {s.loaded for s in searches.values()}
        loaded = {key: got for key, got in (earlier.loaded | new.loaded).items() if key in used}
        report = Report(context, rows, failed, skipped, new.comparison, loaded)
        if searches:
            holding = (w for w in earlier.winners or () if w.name not in self._out_of_date)
            report.searches, report.winners = [*searches.values()], [*holding, *(new.winners or ())]
        return report

    def _join(self, old: list[Result], added: list[Result], new: Report) -> list[Result]:
        """Each with its commit."""
        then, now = (report.context.get("git_commit") for report in (self._earlier, new))
        replaced = _results(new)
        kept = [
            replace(
                result,
                git_commit=then if result.git_commit is UNSET else result.git_commit,
                out_of_date=result.case_name in self._out_of_date or UNSET,
            )
            for result in old
            if result.case_name not in replaced
        ]
        return kept + [replace(result, git_commit=now) for result in added]

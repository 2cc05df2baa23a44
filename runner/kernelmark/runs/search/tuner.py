"""The searches of a whole run: sharing out the budget, and carrying on from an earlier report."""

from __future__ import annotations

import math
import time
from collections import Counter
from collections.abc import Callable, Sequence

from kernelmark.model import values
from kernelmark.model.case import Group
from kernelmark.model.errors import UsageError
from kernelmark.model.values import Work
from kernelmark.report.model import Report
from kernelmark.report.searches import Search, Winner
from kernelmark.runs.engine import Engine
from kernelmark.runs.provenance import Provenance
from kernelmark.runs.search.group_search import Brief, GroupSearch
from kernelmark.runs.search.space import Space, is_variant


def read_budget(given: str | float | None, flag: str) -> Work:
    try:
        budget = Work() if given is None else values.work(str(given).strip())
    except ValueError as error:
        raise UsageError(f"{flag}: {error}") from None
    if given is not None and budget == Work():
        raise UsageError(f"{flag}: must be above zero, not {given}")
    return budget


def groups_to_tune(groups: Sequence[Group]) -> list[Group]:
    """Those of the suites that have a variant."""
    suites = {group.suite for group in groups if any(map(is_variant, group.cases))}
    if not suites:
        raise UsageError(
            "nothing to tune; give a kernel `defines` with lists of values, such as "
            "defines: {TILE: [16, 32, 64]}"
        )
    return [group for group in groups if group.suite in suites]


class Tuner:
    def __init__(self, budget: Work, groups: Sequence[Group]) -> None:
        """A time is for the whole run, and a count for each search. `groups` are the suite's."""
        self._deadline = time.monotonic() + (budget.seconds or math.inf)
        self._most = budget.iterations or math.inf
        spaces = (space for group in groups for space in Space.all_of(group))
        self._shapes = Counter(space.search().entry for space in spaces)
        self._holding: dict[object, Search] = {}  # Earlier ones, whose code has not changed.
        self._winners: list[Winner] = []

    @staticmethod
    def to_build(groups: Sequence[Group], earlier: Report | None) -> list[Group]:
        """A search builds its own variants, but an earlier result needs a build to vouch for it."""
        built = {key for key, loaded in earlier.loaded.items() if loaded.build} if earlier else ()
        names = {r.case_name for r in earlier.results() if r.loaded in built} if earlier else ()
        return [g.only(lambda case: not is_variant(case) or case.name in names) for g in groups]

    def resume(
        self, earlier: Report, planned: Sequence[Group], holding: set[str], provenance: Provenance
    ) -> list[Group]:
        """Gives the groups that have more to do. `holding` names the results that still hold."""
        searches = {search.place: search for search in earlier.searches or ()}
        self._winners = [winner for winner in earlier.winners or () if winner.name in holding]
        won = {winner.place for winner in self._winners}

        def is_finished(space: Space) -> bool:
            if not (search := searches.get(space.search().place)):
                return False
            case, then = space.witness(search), earlier.loaded.get(search.loaded or "")
            if not (case and then) or provenance.has_changed(space.group, case, then, False):
                return False
            self._holding[search.place] = search
            tried = {space.find(trial.defines) for trial in search.trials} - {None}
            return search.place in won and len(tried) == len(space.cases)

        def is_done(group: Group) -> bool:
            finished = list(map(is_finished, Space.all_of(group)))
            return all(finished) and all(is_variant(c) or c.name in holding for c in group.cases)

        return [group for group in planned if not is_done(group)]

    def search(
        self,
        group: Group,
        groups_left: int,
        engine: Engine,
        on_progress: Callable[[float], None],
        on_standings: Callable[[Search], None],
    ) -> GroupSearch:
        briefs = []
        for space in Space.all_of(group):
            blank = space.search()
            if earlier := self._holding.get(blank.place):
                space.adopt(earlier)
            favourites = [w.defines for w in self._winners if w.entry == blank.entry]
            briefs.append(Brief(space, self._most, favourites, self._shapes[blank.entry] > 1))
        seconds = max(0.0, self._deadline - time.monotonic()) / groups_left
        return GroupSearch(group, briefs, seconds, engine, on_progress, on_standings)

    def record(self, run: GroupSearch, provenance: Provenance, report: Report) -> None:
        self._winners += run.winners
        report.searches, report.winners = report.searches or [], report.winners or []
        report.winners += run.winners
        for space in run.spaces:
            if case := space.witness(search := space.search()):
                search.loaded = provenance.key(space.group, case, report)
                report.searches.append(search)

"""The working tree's kernels against a revision's, in turns, over several fresh pairs of workers.

The sides never share a process, since modules, symbols and registries would mix. Each process has
a bias of its own, so a pair of workers counts as one observation.
"""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import statistics
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

from kernelmark.backends import BACKENDS
from kernelmark.backends.base import Sample, Timer
from kernelmark.measure.sampler import Runner, Sampler, warmup_for
from kernelmark.model.case import Group, Settings
from kernelmark.model.values import Work
from kernelmark.runs.revision import Revision
from kernelmark.stats.intervals import Evidence, pooled_speedup, verdict
from kernelmark.worker.attempt import Attempt, Outcome
from kernelmark.worker.protocol import Finished, Mode, Ready, TakeTurn, Turn
from kernelmark.worker.supervisor import Supervisor

FEWEST_PAIRS, MOST_PAIRS = 6, 16
# A later worker's kernel is warm once it is this near its speed in the one before.
_WARM = 1.1


@dataclass
class Record:
    """What the pairs have found of one case."""

    speedups: list[float] = field(default_factory=list)
    old_times: list[float] = field(default_factory=list)
    new_times: list[float] = field(default_factory=list)
    old_error: float | None = None
    timed_seconds: float = 0.0

    def evidence(self) -> Evidence:
        return pooled_speedup(self.speedups)

    def median_times(self) -> tuple[float, float]:
        return statistics.median(self.old_times), statistics.median(self.new_times)

    def is_settled(self, settings: Settings, fail_above: float | None) -> bool:
        if not FEWEST_PAIRS <= len(self.speedups) < MOST_PAIRS:
            return len(self.speedups) == MOST_PAIRS
        speedup, chance = self.evidence()
        # A gate over many cases asks for far more certainty than one verdict does.
        if fail_above is not None and 1 / speedup.value > 1 + fail_above and chance > 1e-5:
            return False
        is_plain = max(speedup.low, 1 / speedup.high) > 1 + 10 * speedup.uncertainty
        is_precise = speedup.uncertainty <= 2 * settings.precision
        return verdict(speedup, settings.min_effect) != "inconclusive" and (is_plain or is_precise)


class _Withdrawn(Exception):
    """The kernel has failed, or its worker has gone."""


class _RemoteTimer(Timer):
    def __init__(self, attempt: Attempt, index: int) -> None:
        self._attempt, self._index = attempt, index

    def call(self) -> Sample:
        return self.measure(1)

    def measure(self, calls: int) -> Sample:
        turn = self._attempt.ask(TakeTurn(self._index, calls))
        if not isinstance(turn, Turn) or turn.sample is None:
            raise _Withdrawn
        return turn.sample


@contextlib.contextmanager
def _watch(runner: Runner) -> Iterator[None]:
    try:
        yield
    except _Withdrawn:
        runner.failed = True


def _clear_up(supervisor: Supervisor, attempt: Attempt) -> None:
    supervisor.clear_up(attempt)
    # A search for a culprit has measured every case alone, and found none.
    if attempt.outcome.measurements:
        attempt.outcome.measurements.clear()
        attempt.outcome.fail(attempt.group.cases, "error", "a kernel damaged the shared dataset")


class Duel:
    def __init__(self, revision: Revision, new: Supervisor, fail_above: float | None) -> None:
        self._revision, self._fail_above = revision, fail_above
        self._supervisors = (Supervisor(variables=revision.variables), new)
        # The failures and skips on each side.
        self.old, self.new = Outcome(), Outcome()
        self.records: dict[str, Record] = {}

    def run(self, groups: Sequence[Group], on_progress: Callable[[float], None]) -> None:
        """Every case of `groups` must be a user's, and have passed in the working tree."""
        groups = [g.only(functools.partial(self._revision.case, g.suite)) for g in groups]
        self.records = {case.name: Record() for group in groups for case in group.cases}
        with self._supervisors[0]:
            while open_groups := [g for group in groups if (g := self._still_open(group)).cases]:
                pairs = min(
                    len(self.records[c.name].speedups) for g in open_groups for c in g.cases
                )
                for index, group in enumerate(open_groups):
                    done = pairs + index / len(open_groups)
                    self._meet(
                        group, functools.partial(on_progress, done / max(FEWEST_PAIRS, pairs + 1))
                    )
                for supervisor in self._supervisors:
                    supervisor.dismiss_workers()

    def check_old_side(self, groups: Sequence[Group]) -> None:
        """For cases that have failed in the working tree, and so cannot take turns."""
        with Supervisor(Mode.DRY_RUN, self._revision.variables) as supervisor:
            for group in groups:
                supervisor.run(self._revision.group(group), self.old, lambda fraction: None)

    def _still_open(self, group: Group) -> Group:
        standing = {case.name for case in self.new.unsettled(self.old.unsettled(group.cases))}
        return group.only(
            lambda case: (
                case.name in standing
                and not self.records[case.name].is_settled(group.settings, self._fail_above)
            )
        )

    def _meet(self, group: Group, on_progress: Callable[[], None]) -> None:
        earlier = self._revision.group(group)
        sides = zip(self._supervisors, (earlier, group), (self.old, self.new), strict=True)
        attempts = [
            supervisor.begin(version, Mode.TURNS, outcome, lambda fraction: on_progress())
            for supervisor, version, outcome in sides
        ]
        are_ready = [isinstance(attempt.answer(), Ready) for attempt in attempts]
        on_progress()
        pairs = [
            [Runner(_RemoteTimer(attempt, index), _watch) for attempt in attempts]
            for index in range(len(group.cases))
        ]
        if all(are_ready):
            self._sample(group, pairs)
        for attempt in attempts:
            attempt.tell(None)
        endings = [attempt.answer() for attempt in attempts]
        for supervisor, attempt in zip(self._supervisors, attempts, strict=True):
            _clear_up(supervisor, attempt)
        if isinstance(endings[0], Finished) and isinstance(endings[1], Finished):
            self._record(group, pairs, endings[0], endings[1])

    def _sample(self, group: Group, pairs: Sequence[Sequence[Runner]]) -> None:
        settings, least = group.settings, group.settings.min_time
        share = Work(least.seconds / FEWEST_PAIRS, -(-least.iterations // FEWEST_PAIRS))
        seed = settings.seed + max(len(self.records[case.name].speedups) for case in group.cases)
        brief = dataclasses.replace(settings, min_time=share, max_time=0.0, seed=seed)
        sampler = Sampler(brief, BACKENDS[group.backend], slice_for=settings.min_time)
        for case, (old, new) in zip(group.cases, pairs, strict=True):
            record = self.records[case.name]
            old.partners, new.partners = [new], [old]
            for runner, times in ((old, record.old_times), (new, record.new_times)):
                warm = _WARM * statistics.median(times) if times else 0.0
                sampler.warm_up(runner, warmup_for(case, settings), until=warm)
            sampler.run([old, new], lambda fraction: None)

    def _record(
        self, group: Group, pairs: Sequence[Sequence[Runner]], old: Finished, new: Finished
    ) -> None:
        errors = {measurement.name: measurement.relative_error for measurement in old.measurements}
        passed = errors.keys() & {measurement.name for measurement in new.measurements}
        for case, runners in zip(group.cases, pairs, strict=True):
            if case.name in passed:
                record, (before, after) = self.records[case.name], (r.series for r in runners)
                record.speedups.append(before.over(after).value)
                record.old_times.append(before.median().value)
                record.new_times.append(after.median().value)
                record.old_error = errors[case.name]
                record.timed_seconds += before.seconds + after.seconds

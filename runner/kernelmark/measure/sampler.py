"""The one sampler. Contenders take short turns in shuffled rounds, so that drift hits all alike."""

from __future__ import annotations

import contextlib
import itertools
import random
import time
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager

from kernelmark.backends.base import Backend
from kernelmark.measure.contender import Contender
from kernelmark.measure.pairs import Pair
from kernelmark.model.case import Settings
from kernelmark.stats.intervals import ENOUGH_SAMPLES, LOOKS
from kernelmark.stats.series import Round

# The fewest samples that even a kernel slower than max_time gets.
_FEWEST_SAMPLES = 3
_FEWEST_ROUNDS, _MOST_ROUNDS = 20, 1000  # Into which min_time is cut.
# The limit kernels are in each of the first rounds, and then in one of so many.
_FULL_ROUNDS, _LIMIT_PERIOD = 8, 8
# In a later process, a kernel is warm once it is this near its speed so far.
_WARM = 1.1

# Inside it, the contenders run in the fresh processes of that generation.
Restart = Callable[[Sequence[Contender], int], AbstractContextManager[None]]


def _sides(pairs: Sequence[Pair]) -> list[Contender]:
    return list(dict.fromkeys(side for pair in pairs for side in (pair.old, pair.new)))


class Sampler:
    def __init__(
        self,
        settings: Settings,
        backend: type[Backend],
        restart: Restart = lambda contenders, generation: contextlib.nullcontext(),
        on_progress: Callable[[float], None] = lambda fraction: None,
    ) -> None:
        self._settings, self._restart, self._on_progress = settings, restart, on_progress
        self._shuffler = random.Random(settings.seed)
        least = settings.min_time.seconds
        shortest = max(backend.shortest_slice, least / _MOST_ROUNDS)
        self._longest = max(shortest, least / _FEWEST_ROUNDS)
        self.slice = max(shortest, min(backend.usual_slice, self._longest))
        self._generations = itertools.count(1)

    def warm_up(self, contender: Contender, until: float = 0.0) -> None:
        """Stops early once a call takes no more than `until` seconds."""
        deadline = time.monotonic() + contender.warmup
        while time.monotonic() < deadline and contender.sample(self.slice):
            if contender.call_seconds <= until:
                return

    def shuffled(self, contenders: Sequence[Contender]) -> list[Contender]:
        return self._shuffler.sample(contenders, len(contenders))

    def run(self, contenders: Sequence[Contender], pairs: Sequence[Pair] = ()) -> None:
        """Gives a new series to each contender, and to each that it is compared with."""
        for contender in (*contenders, *_sides(pairs)):
            for member in (contender, *contender.partners, *contender.limit_kernels):
                member.start_series()
        self._contenders, self._round, self._length = contenders, 0, self.slice
        # These may need several generations, so the first takes only its share of their work.
        pairs = [pair for pair in pairs if pair.old.process != pair.new.process]
        self._share_of_work(_sides(pairs), 0)
        self._settle(pairs)
        # What was asked of these is the verdict, and not a more precise time.
        answered = {p.new for p in pairs if p.is_thorough and self._progress(p.new) == 1}
        while needy := [c for c in contenders if c not in answered and self._needs_more(c)]:
            self._one_round(needy, [], 0)

    def _settle(self, pairs: Sequence[Pair]) -> None:
        """Samples close calls in fresh processes, so that no one process's bias decides them."""
        start, last_cost = time.monotonic(), 0.0
        for count in itertools.count(1):
            to_next_look = next((look - count for look in LOOKS if look > count), 0)
            is_affordable = (
                time.monotonic() - start + last_cost * to_next_look < self._settings.retry_time
            )
            wanted = (pair for pair in pairs if pair.is_thorough or is_affordable)
            if not (pairs := [pair for pair in wanted if not pair.is_settled(self._settings)]):
                return
            began, generation = time.monotonic(), next(self._generations)
            with self._restart(members := _sides(pairs), generation):
                for member in members:
                    self.warm_up(member, until=_WARM * member.series.median().value)
                self._share_of_work(members, generation)
            last_cost = time.monotonic() - began

    def _share_of_work(self, members: Sequence[Contender], generation: int) -> None:
        """A generation's share of min_time for each of them, all in the same rounds."""
        before = {m: (len(m.series.by_round), m.series.seconds, m.series.calls) for m in members}
        least, shares = self._settings.min_time, min(LOOKS)

        def is_short(member: Contender) -> bool:
            samples, seconds, calls = before[member]
            return not member.error and (
                len(member.series.by_round) - samples < member.samples_per_generation
                or member.series.seconds - seconds < least.seconds / shares
                or member.series.calls - calls < least.iterations / shares
            )

        while short := list(filter(is_short, members)):
            # A slow one that has had its share stays out, or a quick one's calls could take hours.
            slowest = max(member.call_seconds for member in short)
            others = [m for m in members if not m.error and m.call_seconds <= 4 * slowest]
            self._one_round(short, others, generation)

    def _one_round(
        self, needy: Sequence[Contender], others: Sequence[Contender], generation: int
    ) -> None:
        # A partner that is not among the members has no process in a later generation.
        guests = [p for contender in needy for p in contender.partners if generation == 0]
        for contender in needy:
            if len(contender.series.by_round) < _FULL_ROUNDS or self._round % _LIMIT_PERIOD == 0:
                guests += contender.limit_kernels
        has_met = all(contender.series.by_round for contender in needy)
        guests = [g for g in guests if self._has_time_left(g) or not (has_met or g.error)]
        taking_part = list(dict.fromkeys((*needy, *others, *guests)))
        for contender in self.shuffled(taking_part):
            if sample := contender.sample(self._length):
                contender.record(Round(generation, self._round), sample)
        # Beside a slow kernel, quick ones take longer samples, so that all span the same time.
        slowest = max(contender.call_seconds for contender in taking_part)
        self._length = max(self._length, min(slowest, self._longest))
        self._round += 1
        self._on_progress(sum(map(self._progress, self._contenders)) / len(self._contenders))

    def run_together(self, contender: Contender, others: Sequence[Contender]) -> None:
        """A few rounds with all of them in each, and a new series for each."""
        rounds = min(len(contender.series.by_round), _FULL_ROUNDS)
        for member in (contender, *others):
            member.start_series()
        for number in range(rounds):
            for member in self.shuffled([contender, *others]):
                if not contender.error and (sample := member.sample(self.slice)):
                    member.record(Round(0, number), sample)

    def _progress(self, contender: Contender) -> float:
        """How much of the least work is done."""
        series, least = contender.series, self._settings.min_time
        return min(
            1.0,
            len(series.by_round) / _FEWEST_SAMPLES,
            series.seconds / least.seconds if least.seconds else 1.0,
            series.calls / least.iterations if least.iterations else 1.0,
        )

    def _has_time_left(self, contender: Contender) -> bool:
        in_time = contender.series.seconds < self._settings.max_time
        return not contender.error and (in_time or self._progress(contender) < 1)

    def _needs_more(self, contender: Contender) -> bool:
        if not self._has_time_left(contender):
            return False
        if self._progress(contender) < 1 or len(contender.series.by_round) < ENOUGH_SAMPLES:
            return True
        return not contender.series.has_converged(self._settings.precision)

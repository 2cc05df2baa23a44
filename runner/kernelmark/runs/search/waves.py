"""How many variants to build and race next, and which, within a budget."""

from __future__ import annotations

import functools
import math
import random
import time
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from kernelmark.build.batches import MOST_VARIANTS
from kernelmark.runs.search.space import Space
from kernelmark.system import machine

if TYPE_CHECKING:
    from kernelmark.runs.search.proposals import Proposer

# Long enough to spread a build's fixed cost, and short enough that Ctrl-C loses little.
_WAVE_SECONDS = 8.0
_FIRST_WAVE_PER_CORE = 4
# A guided search learns between waves, so it has at least about this many. The first are random.
_GUIDED_WAVES, _RANDOM_SHARE, _FEWEST_RANDOM = 15, 0.12, 8
# After so many variants that all fail in the same words, the fault is in the file.
_HOPELESS = 200


class Waves:
    def __init__(self, space: Space, deadline: float, most: float, first: Sequence[int]) -> None:
        """Tries at most `most` more variants by the deadline, and begins with `first`."""
        self._space, self._deadline, self._most = space, deadline, most
        self._start, self._known = time.monotonic(), len(space.trials)
        untried = space.untried()
        random.Random(space.group.settings.seed).shuffle(untried)
        self._order = list(dict.fromkeys((*first, *untried)))

    @functools.cached_property
    def _proposer(self) -> Proposer:
        # Optuna is slow to import, and most searches try every variant.
        from kernelmark.runs.search.proposals import Proposer

        variants = [case.kernel.defines for case in self._space.cases]
        return Proposer(variants, self._space.group.settings.seed)

    @property
    def _tried(self) -> int:
        return len(self._space.trials) - self._known

    @property
    def fraction_done(self) -> float:
        by_time = (time.monotonic() - self._start) / max(self._deadline - self._start, 1e-9)
        return min(1.0, max(by_time, self._tried / max(1, min(self._most, len(self._order)))))

    def _next(self) -> list[int]:
        space, now, cores = self._space, time.monotonic(), machine.max_threads()
        untried = [index for index in self._order if index not in space.trials]
        size, affordable = float(_FIRST_WAVE_PER_CORE * cores), self._most - self._tried
        if self._tried:
            rate = self._tried / (now - self._start)
            size = min(max(size, _WAVE_SECONDS * rate), MOST_VARIANTS * cores)
            affordable = min(affordable, (self._deadline - now) * rate)
        messages = {trial.message for trial in space.trials.values()}
        if self._tried >= _HOPELESS and len(messages) == 1 and not space.times():
            return []
        if affordable >= len(untried) or affordable < 1:
            return untried[: int(max(0, min(size, affordable)))]
        total = len(space.trials) + affordable
        count = math.ceil(min(size, int(affordable), max(2 * cores, total / _GUIDED_WAVES)))
        if len(space.trials) < max(_FEWEST_RANDOM, _RANDOM_SHARE * total) or not space.times():
            return untried[:count]
        times = space.times()
        return self._proposer.propose({index: times.get(index) for index in space.trials}, count)

    def __iter__(self) -> Iterator[list[int]]:
        return iter(self._next, [])

"""A race finds the fastest of many contenders, and spends little on those that are clearly slow."""

import math
import statistics
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from kernelmark.measure.contender import Contender
from kernelmark.measure.sampler import Sampler

# The leader is timed again after the others have run for so many times its own sample.
_BETWEEN_CONTROLS = 4


class Standing(NamedTuple):
    contender: Contender
    seconds: float  # For one call, at the best pace that the machine has shown.


class Race:
    """Noise only adds time, but a burst of load adds it to several samples in a row.

    So the leader is timed again and again within a round, as a control. A contender drops out only
    if its best sample is too slow, and its latest is too slow beside the controls around it.
    """

    def __init__(
        self,
        contenders: Sequence[Contender],
        sampler: Sampler,
        bounds: Mapping[Contender, float] | None = None,
        calls: Mapping[Contender, float] | None = None,
        has_controls: bool = True,
    ) -> None:
        """`bounds` holds times that the contenders are known to beat.

        `calls` says how many calls of each do the same work, if that is not one. A race of a few
        milliseconds is over before a burst is, and may do without the controls.
        """
        self._calls, self._has_controls = calls or {}, has_controls
        self._sampler, self._running = sampler, list(contenders)
        self._least = {c: (bounds or {}).get(c, math.inf) for c in contenders}
        self._rounds: list[dict[Contender, float]] = []
        self._dropped: dict[Contender, float] = {}

    def _sample(self, contender: Contender) -> float:
        if not contender.sample(self._sampler.slice):
            return math.inf
        seconds = contender.call_seconds * self._calls.get(contender, 1)
        self._least[contender] = min(self._least[contender], seconds)
        return seconds

    def _run_round(self, margin: float) -> None:
        leader = min(self._running, key=self._least.__getitem__)
        order, shortest = self._sampler.shuffled(self._running), self._sampler.slice
        if math.isinf(margin) or math.isinf(self._least[leader]) or not self._has_controls:
            self._rounds.append({contender: self._sample(contender) for contender in order})
            most = math.inf if self._has_controls else margin * self.best_seconds
            self._dropped |= {c: self._least[c] for c in order if self._least[c] > most}
            return
        controls, times, places, waited = list[float](), {}, {}, math.inf
        for contender in order:
            if waited >= _BETWEEN_CONTROLS * max(self._least[leader], shortest):
                controls.append(self._sample(leader))
                waited = 0.0
            times[contender], places[contender] = self._sample(contender), len(controls)
            waited += max(times[contender], shortest)
        controls.append(self._sample(leader))
        self._rounds.append(times)
        for contender, place in places.items():
            slowdown = max(controls[place - 1 : place + 1]) / self._least[leader]
            seconds = min(self._least[contender], times[contender] / slowdown)
            if seconds > margin * self._least[leader]:
                self._dropped[contender] = seconds

    def run(
        self, margins: Sequence[float], kept: int, is_enough: Callable[[], bool] = bool
    ) -> None:
        """A round for each margin, by which a contender may trail the leader and stay in.

        After a round with a finite margin, it stops if only `kept` are left, or if `is_enough`.
        """
        for margin in margins:
            if self._running:
                self._run_round(margin)
            self._running = [c for c in self._running if not c.error and c not in self._dropped]
            if math.isfinite(margin) and (len(self._running) <= kept or is_enough()):
                return

    @property
    def best_seconds(self) -> float:
        return min(self._least.values(), default=math.inf)

    def leaders(self) -> list[Standing]:
        """Those that are still in the race, with the fastest first."""
        running = [contender for contender in self._running if not contender.error]
        if not running:
            return []
        # Each sample is held against the rest of its round, since the machine's pace drifts.
        paces = [statistics.median(t[c] / self._least[c] for c in running) for t in self._rounds]

        def seconds(contender: Contender) -> float:
            paced = (t[contender] / pace for t, pace in zip(self._rounds, paces, strict=True))
            return statistics.median_low(paced)

        return sorted((Standing(c, seconds(c)) for c in running), key=lambda s: s.seconds)

    def standings(self) -> list[Standing]:
        """All that have not failed."""
        dropped = (Standing(*entry) for entry in self._dropped.items() if not entry[0].error)
        return [*self.leaders(), *sorted(dropped, key=lambda standing: standing.seconds)]

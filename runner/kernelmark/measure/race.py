"""A race finds the fastest of many contenders, and spends little on those that are clearly slow."""

import math
import statistics
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from kernelmark.measure.contender import Contender
from kernelmark.measure.sampler import Sampler
from kernelmark.stats.series import Round, Series

# The leader is timed again after the others have run for so many times its own sample.
_BETWEEN_CONTROLS = 4
# A sample that lost its CPU is taken again, if it is short enough to have a chance of keeping it.
_MOST_ATTEMPTS, _SHORT_SECONDS = 3, 4e-3


class Standing(NamedTuple):
    contender: Contender
    seconds: float  # At the best pace that the machine has shown.


class Race:
    """Noise only adds time, but a burst of load adds it to several samples in a row.

    So the leader is timed again and again within a round, as a control. A contender drops out only
    if its best sample is too slow, and its latest is too slow beside the controls around it. Time
    that it spent waiting for a CPU never counts against it.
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
        self._sampler, self._running = sampler, list(contenders)
        self._calls, self._has_controls = calls or dict.fromkeys(contenders, 1.0), has_controls
        self._least = {c: (bounds or {}).get(c, math.inf) for c in contenders}
        self._series = {contender: Series() for contender in contenders}
        self._dropped: dict[Contender, float] = {}

    def _sample(self, contender: Contender, key: Round | None = None) -> float:
        """Gives the time for which it was running. With `key`, the sample counts for its rank."""
        for _ in range(_MOST_ATTEMPTS):
            if not (sample := contender.sample(self._sampler.slice)):
                return math.inf
            if (share := sample.running_share) is None or share * sample.seconds > _SHORT_SECONDS:
                break
        seconds = contender.call_seconds * self._calls[contender]
        self._least[contender] = min(self._least[contender], seconds)
        if key:
            self._series[contender].by_round[key] = seconds
            self._series[contender].preempted |= {key: share} if share else {}
        return seconds * (share or 1)

    def _run_round(self, key: Round, margin: float) -> None:
        leader = min(self._running, key=self._least.__getitem__)
        order, shortest = self._sampler.shuffled(self._running), self._sampler.slice
        if math.isinf(margin) or math.isinf(self._least[leader]) or not self._has_controls:
            latest = {contender: self._sample(contender, key) for contender in order}
            most = math.inf if self._has_controls else margin * self.best_seconds
            self._dropped |= {
                c: self._least[c] for c in order if min(self._least[c], latest[c]) > most
            }
            return
        controls, times, places, waited = list[float](), {}, {}, math.inf
        for contender in order:
            if waited >= _BETWEEN_CONTROLS * max(leader.call_seconds, shortest):
                controls.append(self._sample(leader))
                waited = 0.0
            times[contender], places[contender] = self._sample(contender, key), len(controls)
            waited += max(contender.call_seconds, shortest)
        controls.append(self._sample(leader))
        for contender, place in places.items():
            slowdown = max(1, max(controls[place - 1 : place + 1]) / self._least[leader])
            seconds = min(self._least[contender], times[contender] / slowdown)
            if seconds > margin * self._least[leader]:
                self._dropped[contender] = seconds

    def run(
        self, margins: Sequence[float], kept: int, is_enough: Callable[[], bool] = bool
    ) -> None:
        """A round for each margin, by which a contender may trail the leader and stay in.

        After a round with a finite margin, it stops if only `kept` are left, or if `is_enough`.
        """
        for number, margin in enumerate(margins):
            if self._running:
                self._run_round(Round(0, number), margin)
            self._running = [c for c in self._running if not c.error and c not in self._dropped]
            if math.isfinite(margin) and (len(self._running) <= kept or is_enough()):
                return

    @property
    def best_seconds(self) -> float:
        return min(self._least.values(), default=math.inf)

    def leaders(self) -> list[Standing]:
        """Those that are still in the race, with the fastest first."""
        samples = {c: self._series[c].undisturbed() for c in self._running if not c.error}
        # Each sample is held against the rest of its round, since the machine's pace drifts.
        slowdowns = defaultdict[Round, list[float]](list)
        for times in samples.values():
            for key, seconds in times.items():
                slowdowns[key].append(seconds / min(times.values()))

        def typical(times: Mapping[Round, float]) -> float:
            return statistics.median_low(
                t / statistics.median(slowdowns[k]) for k, t in times.items()
            )

        standings = (Standing(contender, typical(times)) for contender, times in samples.items())
        return sorted(standings, key=lambda standing: standing.seconds)

    def standings(self) -> list[Standing]:
        """All that have not failed."""
        dropped = (Standing(*entry) for entry in self._dropped.items() if not entry[0].error)
        return [*self.leaders(), *sorted(dropped, key=lambda standing: standing.seconds)]

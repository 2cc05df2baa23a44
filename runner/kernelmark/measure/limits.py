"""A limit: the fastest of several kernels that do only one side of a group's work."""

import math
from collections.abc import Mapping, Sequence

from kernelmark.measure.contender import Contender
from kernelmark.measure.race import Race
from kernelmark.measure.sampler import Sampler
from kernelmark.stats.intervals import Estimate

# How far behind the fastest a variant may be after each round, and stay in the search. None leaves
# on one sample: a noisy one could put the best out, and flatter every kernel.
_MARGINS = (math.inf, 1.4, 1.15, 1.07)
_LONG_CALL = 0.02  # Steady enough to be judged on two rounds.
_SUSPECT = 1.02  # Of the limit.


class Limit:
    def __init__(
        self,
        variants: Sequence[Contender],
        sampler: Sampler,
        calls: Mapping[Contender, float] | None = None,
        kept: int = 2,
    ) -> None:
        """`calls` says how many calls of each variant do the group's work, if that is not one.

        Keeping more than one is for variants so close that noise can hide which is faster.
        """
        self._variants, self._sampler = variants, sampler
        self._calls = calls or dict.fromkeys(variants, 1.0)
        race = Race(variants, sampler, calls=calls, has_controls=False)
        race.run(_MARGINS, kept, lambda: race.leaders()[0].contender.call_seconds > _LONG_CALL)
        self.seconds = race.best_seconds
        self.kernels = [standing.contender for standing in race.leaders()[:kept]]

    def fractions(self, contenders: Sequence[Contender]) -> list[Estimate | None]:
        """Of contenders that have just been sampled beside `kernels`."""
        found = [self._fraction(contender, self.kernels) for contender in contenders]
        if not (best := max(filter(None, found), default=None)) or best.value <= _SUSPECT:
            return found
        # The search may have dropped the fastest variant, so all are timed again beside the leader.
        leader = contenders[found.index(best)]
        series = leader.series
        self._sampler.run_together(leader, self._variants)
        second, leader.series = self._fraction(leader, self._variants), series
        if not second or second >= best:
            return found
        return [second if f is best else f and f.times(second.value / best.value) for f in found]

    def _fraction(self, contender: Contender, variants: Sequence[Contender]) -> Estimate | None:
        met = (variant for variant in variants if variant.series.ratios(contender.series))
        return min(
            (v.series.over(contender.series).times(self._calls[v]) for v in met), default=None
        )

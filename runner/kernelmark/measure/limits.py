"""Finding the fastest way to move a group's bytes, on its own buffers and threads."""

import math
from collections.abc import Sequence

from kernelmark.backends.limit_calls import reads_and_writes
from kernelmark.measure.contender import Contender
from kernelmark.measure.kernel_contender import LimitContender
from kernelmark.measure.sampler import Sampler
from kernelmark.model.kernel import Native
from kernelmark.stats.intervals import Estimate
from kernelmark.system import machine
from kernelmark.worker.group_workers import GroupWorkers

# Below this, one thread may beat a team, and is then the limit for the team too.
_SMALL_BYTES = 16 << 20
# Below this, one thread has finished before a team has met.
_TINY_BYTES = 16 << 10
# How far behind the fastest a variant may be after each round, and stay in the search. None leaves
# on one sample: a noisy one could put the best out, and flatter every kernel.
_MARGINS = (math.inf, 1.4, 1.15, 1.07)
_LONG_CALL = 0.02  # Steady enough to be judged on two rounds.
_KEPT_VARIANTS = 2
_SUSPECT = 1.02  # Of the limit.


def limit_variants(workers: GroupWorkers, threads: int) -> list[Contender]:
    reads, writes = map(sum, reads_and_writes(workers.group.op.signature))
    if not reads:
        return []
    teams = {1 if reads + writes < _TINY_BYTES else min(threads, len(machine.cpus()))}
    if reads + writes < _SMALL_BYTES:
        teams.add(1)
    return [
        LimitContender(workers, Native(op, variant), team)
        for (op, variant), address in workers.inventory.natives.items()
        if op == ("copy_limit" if writes else "read_limit") and isinstance(address, int)
        for team in teams
    ]


def _fastest(variants: Sequence[Contender], sampler: Sampler) -> list[Contender]:
    """More than one, since noise can hide which of two is faster."""
    ranking, least = list(variants), dict.fromkeys(variants, math.inf)
    for margin in _MARGINS:
        for variant in sampler.shuffled(ranking):
            if variant.sample(sampler.slice):
                # Noise only ever adds time.
                least[variant] = min(least[variant], variant.call_seconds)
        best = min(least.values(), default=math.inf)
        kept = (v for v in ranking if not v.error and least[v] <= best * margin)
        ranking = sorted(kept, key=least.__getitem__)
        if math.isfinite(margin) and (len(ranking) <= _KEPT_VARIANTS or best > _LONG_CALL):
            break
    return ranking[:_KEPT_VARIANTS]


class Limit:
    """For one thread count."""

    def __init__(self, variants: Sequence[Contender], sampler: Sampler) -> None:
        self._variants, self._sampler = variants, sampler
        self.kernels = _fastest(variants, sampler)

    def fractions(self, contenders: Sequence[Contender]) -> list[Estimate | None]:
        """Of contenders that have just been sampled beside `kernels`. Their series are spent."""
        found = [_fraction(contender, self.kernels) for contender in contenders]
        if not (best := max(filter(None, found), default=None)) or best.value <= _SUSPECT:
            return found
        # The search may have dropped the fastest variant, so all are timed again beside the leader.
        leader = contenders[found.index(best)]
        self._sampler.run_together(leader, self._variants)
        if not (second := _fraction(leader, self._variants)) or second >= best:
            return found
        factor = second.value / best.value
        return [second if f is best else f and Estimate(*(e * factor for e in f)) for f in found]


def _fraction(contender: Contender, variants: Sequence[Contender]) -> Estimate | None:
    met = (variant for variant in variants if variant.series.ratios(contender.series))
    return min((variant.series.over(contender.series) for variant in met), default=None)

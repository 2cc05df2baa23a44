"""Finding the fastest way to move a group's bytes, on its own buffers and threads."""

import contextlib
import math
from collections.abc import Sequence

from kernelmark import _core
from kernelmark.backends.base import Backend, Unavailable
from kernelmark.backends.buffers import Dataset
from kernelmark.backends.loops import NativeEntry
from kernelmark.measure.sampler import Runner, Sampler
from kernelmark.stats.intervals import Estimate
from kernelmark.system import machine

# Below this, one thread may beat a team, and is then the limit for the team too.
_SMALL_BYTES = 16 << 20
# Below this, one thread has finished before a team has met.
_TINY_BYTES = 16 << 10
# How far behind the leader a variant may be after each heat, and stay in the race. None leaves on
# one sample: a noisy one could put the best out, and flatter every kernel.
_MARGINS = (math.inf, 1.4, 1.15, 1.07)
_LONG_CALL = 0.02  # Steady enough to be judged on two heats.
_FINALISTS = 2
_SUSPECT = 1.02  # Of the limit.


def _variants(dataset: Dataset, backend: Backend, threads: int) -> list[Runner]:
    reads, writes = dataset.op.traffic()
    if not any(reads):
        return []
    sizes = (*reads, *[0] * (_core.MAX_INPUTS - len(reads)), *writes)
    kind = "copy_limit" if any(writes) else "read_limit"
    teams = {1 if sum(sizes) < _TINY_BYTES else min(threads, len(machine.cpus()))}
    if sum(sizes) < _SMALL_BYTES:
        teams.add(1)
    runners = []
    for (op, _), address in backend.inventory.natives.items():
        if op == kind and isinstance(address, int):
            with contextlib.suppress(Unavailable):
                entry = NativeEntry(address, sizes)
                runners += [Runner(backend.timer(entry, dataset, team)) for team in teams]
    return runners


def _race(variants: list[Runner], sampler: Sampler) -> list[Runner]:
    """The best. More than one, since noise can hide which of two is faster."""
    times: dict[Runner, list[float]] = {variant: [] for variant in variants}
    ranking = list(times)
    for margin in _MARGINS:
        for runner in sampler.shuffled(ranking):
            runner.sample(sampler.slice)
            times[runner].append(runner.call_seconds)
        # Noise only ever adds time.
        score = {runner: min(times[runner]) for runner in ranking}
        best = min(score.values())
        ranking = sorted((r for r in ranking if score[r] <= best * margin), key=score.__getitem__)
        if math.isfinite(margin) and (len(ranking) <= _FINALISTS or best > _LONG_CALL):
            break
    return ranking[:_FINALISTS]


class Limit:
    """For one thread count."""

    def __init__(self, dataset: Dataset, backend: Backend, sampler: Sampler, threads: int) -> None:
        self._sampler = sampler
        self._variants = _variants(dataset, backend, threads)
        self.finalists = _race(self._variants, sampler) if self._variants else []

    def fractions(self, runners: Sequence[Runner]) -> list[Estimate | None]:
        """Of runners that have just been sampled beside the finalists. Their series are spent."""
        if not (self.finalists and runners):
            return [None] * len(runners)
        found = [_fraction(runner, self.finalists) for runner in runners]
        best, leader = max(zip(found, runners, strict=True), key=lambda pair: pair[0])
        if best.value <= _SUSPECT:
            return list(found)
        # The race may have dropped the fastest variant, so all of them now meet the leader.
        self._sampler.rematch(leader, self._variants)
        if leader.failed or (second := _fraction(leader, self._variants)) >= best:
            return list(found)
        factor = second.value / best.value
        return [second if f is best else Estimate(*(end * factor for end in f)) for f in found]


def _fraction(runner: Runner, variants: Sequence[Runner]) -> Estimate:
    return min(variant.series.over(runner.series) for variant in variants)

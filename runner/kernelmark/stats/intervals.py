"""Medians and their 95% intervals, which assume no distribution where there are samples enough."""

import functools
import math
import statistics
from collections.abc import Sequence
from typing import NamedTuple

from kernelmark.model.case import MINIMUM_EFFECT
from kernelmark.stats import student

# The fewest samples whose range covers their median 95% of the time.
ENOUGH_SAMPLES = 6
# The chance of a false alarm in one direction, which leaves 95% between the two.
TAIL = 0.025
# Sampling stops when an interval is narrow, which favours those that are narrow by luck. With this
# smaller tail they still cover the median 95 times in 100.
_SAMPLED_TAIL = 0.016
_NORMAL = statistics.NormalDist()
_Z = _NORMAL.inv_cdf(1 - TAIL)

# The numbers of generations after which a comparison may stop, and the share of TAIL that each look
# may spend. The shares add up to less than one, since the first generation alone may settle it too.
LOOKS = {6: 0.48, 12: 0.2, 24: 0.2}


class Estimate(NamedTuple):
    value: float
    low: float
    high: float

    @property
    def uncertainty(self) -> float:
        """Half the interval, as a fraction of the value."""
        return (self.high - self.low) / 2 / self.value

    def times(self, factor: float) -> "Estimate":
        return Estimate(*(end * factor for end in self))


class Evidence(NamedTuple):
    speedup: Estimate
    # Of so low a speed-up, were there no difference.
    chance: float


@functools.cache
def _samples_outside(count: int) -> int:
    """How many samples at each end lie outside the interval, by the sign test."""
    log_all = math.lgamma(count + 1) - count * math.log(2)
    # Terms further out than this add nothing.
    outside, chance = max(0, int(count / 2 - 4 * math.sqrt(count))), 0.0
    while True:
        chance += math.exp(log_all - math.lgamma(outside + 1) - math.lgamma(count - outside + 1))
        if chance > _SAMPLED_TAIL:
            return outside - 1
        outside += 1


def median(samples: Sequence[float]) -> Estimate:
    """Of positive numbers."""
    ordered, count = sorted(samples), len(samples)
    middle = (ordered[count // 2] + ordered[(count - 1) // 2]) / 2
    if count >= ENOUGH_SAMPLES:
        outside = _samples_outside(count)
        return Estimate(middle, ordered[outside], ordered[-1 - outside])
    if count == 1:
        return Estimate(middle, middle, middle)
    spread = statistics.stdev(map(math.log, ordered))
    factor = math.exp(student.critical_value(TAIL, count - 1) * spread / math.sqrt(count))
    return Estimate(middle, min(middle / factor, ordered[0]), max(middle * factor, ordered[-1]))


def _reach(estimate: Estimate) -> float:
    return math.log(estimate.high / estimate.low) / 2


def _normal_evidence(centre: float, reach: float) -> Evidence:
    return Evidence(_around(centre, reach), _NORMAL.cdf(_Z * centre / max(reach, 1e-12)))


def evidence_of(speedup: Estimate) -> Evidence:
    return _normal_evidence(math.log(speedup.value), _reach(speedup))._replace(speedup=speedup)


def widened(speedup: Estimate, bias: float) -> Evidence:
    """`bias` is the fraction by which the ratio may be off for reasons that no sample shows."""
    return _normal_evidence(math.log(speedup.value), math.hypot(math.log1p(bias), _reach(speedup)))


def unpaired_speedup(old: Estimate, new: Estimate, drift: float) -> Evidence:
    """`drift` is the fraction by which the same code's time may differ, 19 times out of 20."""
    reach = math.hypot(math.log1p(drift), _reach(old), _reach(new))
    return _normal_evidence(math.log(old.value / new.value), reach)


def pooled_speedup(speedups: Sequence[float]) -> Evidence:
    """Of one for each generation, by Yuen's test, since a process may be an outlier as a whole.

    The interval and the chance allow for all the looks that a comparison may take.
    """
    logs, count = sorted(map(math.log, speedups)), len(speedups)
    share = LOOKS[max(look for look in LOOKS if look <= count)]
    kept = logs[count // 5 : count - count // 5]
    winsorized = [min(max(value, kept[0]), kept[-1]) for value in logs]
    freedom, centre = len(kept) - 1, statistics.fmean(kept)
    variance = statistics.variance(winsorized) * (count - 1) / (len(kept) * freedom)
    error = max(math.sqrt(variance), 1e-12)
    reach = error * student.critical_value(TAIL * share, freedom)
    return Evidence(_around(centre, reach), min(1.0, student.cdf(centre / error, freedom) / share))


def _around(centre: float, reach: float) -> Estimate:
    return Estimate(math.exp(centre), math.exp(centre - reach), math.exp(centre + reach))


def significant_together(chances: Sequence[float]) -> list[bool]:
    """Holm's method: the chance of even one false alarm among them all is at most TAIL."""
    found = [False] * len(chances)
    for rank, index in enumerate(sorted(range(len(chances)), key=chances.__getitem__)):
        if chances[index] > TAIL / (len(chances) - rank):
            break
        found[index] = True
    return found


def verdict(speedup: Estimate, min_effect: float = MINIMUM_EFFECT) -> str:
    """A difference must be both significant and large enough; `same` must be shown too."""
    threshold = 1 + min_effect
    if speedup.low > 1 and speedup.value > threshold:
        return "faster"
    if speedup.high < 1 and speedup.value < 1 / threshold:
        return "slower"
    if 1 / threshold <= speedup.low and speedup.high <= threshold:
        return "same"
    return "inconclusive"

"""Medians and their 95% intervals, which assume no distribution where there are samples enough."""

import functools
import math
import statistics
from collections.abc import Sequence
from typing import NamedTuple

# The fewest samples whose range covers their median 95% of the time.
ENOUGH_SAMPLES = 6
MINIMUM_EFFECT = 0.02

_STUDENT_T = {2: 12.706, 3: 4.303, 4: 3.182, 5: 2.776}


class Estimate(NamedTuple):
    value: float
    low: float
    high: float

    @property
    def uncertainty(self) -> float:
        """Half the interval, as a fraction of the value."""
        return (self.high - self.low) / 2 / self.value


@functools.cache
def _samples_outside(count: int) -> int:
    """How many samples at each end lie outside the interval, by the sign test."""
    log_all = math.lgamma(count + 1) - count * math.log(2)
    # Terms further out than this add nothing.
    outside, chance = max(0, int(count / 2 - 4 * math.sqrt(count))), 0.0
    while True:
        chance += math.exp(log_all - math.lgamma(outside + 1) - math.lgamma(count - outside + 1))
        if chance > 0.025:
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
    factor = math.exp(_STUDENT_T[count] * spread / math.sqrt(count))
    return Estimate(middle, min(middle / factor, ordered[0]), max(middle * factor, ordered[-1]))


def unpaired_ratio(top: Estimate, bottom: Estimate) -> Estimate:
    return Estimate(top.value / bottom.value, top.low / bottom.high, top.high / bottom.low)


def verdict(speedup: Estimate) -> str:
    """A difference must be both significant and large enough; `same` must be shown too."""
    threshold = 1 + MINIMUM_EFFECT
    if speedup.low > 1 and speedup.value > threshold:
        return "faster"
    if speedup.high < 1 and speedup.value < 1 / threshold:
        return "slower"
    if 1 / threshold <= speedup.low and speedup.high <= threshold:
        return "same"
    return "inconclusive"

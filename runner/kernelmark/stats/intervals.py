"""Medians and their 95% intervals, which assume no distribution where there are samples enough."""

import functools
import math
import statistics
from collections.abc import Sequence
from typing import NamedTuple

# The fewest samples whose range covers their median 95% of the time.
ENOUGH_SAMPLES = 6
MINIMUM_EFFECT = 0.02
# The chance of a false alarm in one direction, which leaves 95% between the two.
TAIL = 0.025
_NORMAL = statistics.NormalDist()
_Z = _NORMAL.inv_cdf(1 - TAIL)

_STUDENT_T = {2: 12.706, 3: 4.303, 4: 3.182, 5: 2.776}


class Estimate(NamedTuple):
    value: float
    low: float
    high: float

    @property
    def uncertainty(self) -> float:
        """Half the interval, as a fraction of the value."""
        return (self.high - self.low) / 2 / self.value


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
        if chance > TAIL:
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


def unpaired_speedup(old: Estimate, new: Estimate, drift: float) -> Evidence:
    """`drift` is the fraction by which the same code's time may differ, 19 times out of 20."""
    centre = math.log(old.value / new.value)
    reach = math.hypot(math.log1p(drift), *(math.log(t.high / t.low) / 2 for t in (old, new)))
    return Evidence(_around(centre, reach), _NORMAL.cdf(_Z * centre / max(reach, 1e-12)))


def pooled_speedup(speedups: Sequence[float]) -> Evidence:
    """Of three or more independent ones, by Yuen's test: a process may be an outlier as a whole."""
    from scipy import special

    logs, count = sorted(map(math.log, speedups)), len(speedups)
    kept = logs[count // 5 : count - count // 5]
    winsorized = [min(max(value, kept[0]), kept[-1]) for value in logs]
    freedom, centre = len(kept) - 1, statistics.fmean(kept)
    variance = statistics.variance(winsorized) * (count - 1) / (len(kept) * freedom)
    error = max(math.sqrt(variance), 1e-12)
    reach = error * special.stdtrit(freedom, 1 - TAIL)
    return Evidence(_around(centre, reach), float(special.stdtr(freedom, centre / error)))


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

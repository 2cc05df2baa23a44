"""One contender's samples, and how two contenders compare."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import NamedTuple

from kernelmark.stats import intervals
from kernelmark.stats.intervals import Estimate, Evidence

# How far apart two processes may time the same code, about 199 times in 200. The worst cases seen
# are data that half fills a CPU's last cache, and GPU kernels of a microsecond.
PROCESS_BIAS = 0.08


class Round(NamedTuple):
    """Samples of one round were taken moments apart."""

    generation: int  # The set of processes that took them.
    number: int


@dataclass
class Series:
    """The samples of one repetition."""

    process: Hashable = None  # Equal for contenders that share one.
    by_round: dict[Round, float] = field(default_factory=dict)  # Seconds for one call.
    calls: int = 0
    seconds: float = 0.0
    cpu_seconds: float = 0.0
    doubt: float = 0.0  # The fraction by which all the samples may be off together.
    # The rounds in which another process took its CPU, with the share of the time that it ran.
    preempted: dict[Round, float] = field(default_factory=dict)

    def median(self) -> Estimate:
        value, low, high = intervals.median(list(self.by_round.values()))
        return Estimate(value, low / (1 + self.doubt), high * (1 + self.doubt))

    def add(self, extra: Estimate) -> None:
        """Adds that many seconds, measured apart, to every call."""
        self.by_round = {key: seconds + extra.value for key, seconds in self.by_round.items()}
        self.seconds += self.calls * extra.value
        self.cpu_seconds += self.calls * extra.value
        reach = max(extra.high - extra.value, extra.value - extra.low)
        self.doubt = reach / self.median().value

    def undisturbed(self) -> dict[Round, float]:
        """The samples that kept their CPU. If none did, the longest that one was running."""
        clean = {key: time for key, time in self.by_round.items() if key not in self.preempted}
        running = ((self.by_round[key] * share, key) for key, share in self.preempted.items())
        return clean or {key: time for time, key in sorted(running)[-1:]}

    def has_converged(self, precision: float) -> bool:
        enough = len(self.by_round) >= intervals.ENOUGH_SAMPLES
        return enough and self.median().uncertainty <= precision

    def ratios(self, other: Series) -> dict[int, list[float]]:
        """This time over the other's, round by round so that drift cancels, in each generation."""
        found: dict[int, list[float]] = {}
        for key, seconds in self.by_round.items():
            if key in other.by_round:
                found.setdefault(key.generation, []).append(seconds / other.by_round[key])
        return found

    def over(self, other: Series) -> Estimate:
        return intervals.median([r for ratios in self.ratios(other).values() for r in ratios])


def speedup(old: Series, new: Series) -> Evidence:
    """Each process has a bias of its own, so a whole generation counts as one observation."""
    generations = old.ratios(new)
    if old is not new and (doubt := old.doubt + new.doubt):
        return intervals.widened(old.over(new), PROCESS_BIAS + doubt)
    if old is not new and len(generations) >= min(intervals.LOOKS):
        return intervals.pooled_speedup([intervals.median(r).value for r in generations.values()])
    if old.process == new.process:
        return intervals.evidence_of(old.over(new))
    return intervals.widened(old.over(new), PROCESS_BIAS)

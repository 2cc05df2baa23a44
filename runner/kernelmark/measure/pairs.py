"""Two contenders that are compared, and when enough is known of them."""

from dataclasses import dataclass

from kernelmark.measure.contender import Contender
from kernelmark.model.case import Settings
from kernelmark.stats import series
from kernelmark.stats.intervals import LOOKS, Evidence, verdict

# A gate over many cases asks for far more certainty than one verdict does.
_CERTAIN = 1e-5


@dataclass(frozen=True)
class Pair:
    old: Contender
    new: Contender
    # Whether it takes several generations even if the first shows a plain difference.
    is_thorough: bool = False
    fail_above: float | None = None

    @property
    def generations(self) -> int:
        return len(self.old.series.ratios(self.new.series))

    def evidence(self) -> Evidence:
        return series.speedup(self.old.series, self.new.series)

    def is_settled(self, settings: Settings) -> bool:
        """Only at the planned looks, since each look at an interval is a chance to be wrong."""
        count = self.generations
        if self.old.error or self.new.error:
            return True
        if count not in (1, *LOOKS) or count == max(LOOKS):
            return not 0 < count < max(LOOKS)
        speedup, chance = self.evidence()
        if count == 1:
            is_plain = max(speedup.low, 1 / speedup.high) > 1 + settings.min_effect
            return is_plain and not self.is_thorough
        if self.fail_above is not None and 1 / speedup.low > 1 + self.fail_above:
            return 1 / speedup.value > 1 + self.fail_above and chance <= _CERTAIN
        return verdict(speedup, settings.min_effect) != "inconclusive"

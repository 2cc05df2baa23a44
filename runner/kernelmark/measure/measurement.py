"""What a worker hands back, before it is reduced to rows."""

from __future__ import annotations

from dataclasses import dataclass, field

from kernelmark.model.case import Case
from kernelmark.report.model import Failure, Status
from kernelmark.stats import intervals as statistics
from kernelmark.stats.intervals import Estimate


@dataclass
class Series:
    """One kernel's samples in one repetition."""

    # Seconds for one call, by round. Samples of one round were taken moments apart.
    by_round: dict[int, float] = field(default_factory=dict)
    calls: int = 0
    seconds: float = 0.0
    cpu_seconds: float = 0.0

    def median(self) -> Estimate:
        return statistics.median(list(self.by_round.values()))

    def over(self, other: Series) -> Estimate:
        """This time over the other's, round by round, so that drift cancels."""
        shared = self.by_round.keys() & other.by_round.keys()
        return statistics.median([self.by_round[r] / other.by_round[r] for r in shared])

    def has_converged(self, precision: float) -> bool:
        enough = len(self.by_round) >= statistics.ENOUGH_SAMPLES
        return enough and self.median().uncertainty <= precision


@dataclass(frozen=True)
class Repetition:
    series: Series
    limit_fraction: Estimate | None


@dataclass(frozen=True)
class Measurement:
    """A case that passed."""

    name: str
    cache: str
    repetitions: list[Repetition]
    relative_error: float | None
    inaccurate: bool
    notes: list[str]
    warnings: list[str]
    # Equal for cases that were sampled in the same rounds.
    pairing: str


def failure_of(case: Case, status: Status, message: str) -> Failure:
    return Failure(case.name, case.kernel.name, status, message, case.threads, case.kernel.defines)

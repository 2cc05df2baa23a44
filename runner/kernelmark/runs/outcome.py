"""What a group's run found, before it is reduced to rows."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Protocol

from msgspec import UNSET

from kernelmark.measure.group_limits import Fractions
from kernelmark.model.case import Case
from kernelmark.model.errors import BuildFailed, CaseFailed, Unavailable
from kernelmark.report.explanation import Explanation
from kernelmark.report.model import Failure, Skip
from kernelmark.stats.series import Series
from kernelmark.verify.judge import Accuracy


@dataclass(frozen=True)
class Repetition:
    series: Series
    fractions: Fractions = field(default_factory=Fractions)


@dataclass(frozen=True)
class Measurement:
    """A case that passed."""

    name: str
    cache: str
    bytes_moved: float
    # Empty for an earlier revision's kernel whose present one failed before they could be timed.
    repetitions: list[Repetition]
    accuracy: Accuracy | None  # None if it is unverified.
    notes: list[str]
    warnings: list[str]
    # What a Google Benchmark executable reports: items in a call, and its own counters.
    items: float = 0.0
    counters: dict[str, float] = field(default_factory=dict)
    call_cost: float = 0.0  # About the least seconds that a call of such a kernel takes.
    explanation: Explanation | None = None
    passes_set_tolerance: bool | None = None

    @property
    def process(self) -> Hashable:
        return self.repetitions[0].series.process


@dataclass
class Outcome:
    """Of one side: the working tree, or the revision that it is compared with."""

    measurements: list[Measurement] = field(default_factory=list)
    failed: list[Failure] = field(default_factory=list)
    skipped: list[Skip] = field(default_factory=list)

    def add_error(
        self, case: Case, error: CaseFailed | Unavailable, passes_set_tolerance: bool | None = None
    ) -> None:
        name, kernel = case.name, case.kernel
        if isinstance(error, CaseFailed):
            self.failed.append(
                Failure(
                    name,
                    kernel.name,
                    error.status,
                    error.message,
                    case.threads,
                    kernel.defines,
                    built=False if isinstance(error, BuildFailed) else UNSET,
                    passes_set_tolerance=UNSET
                    if passes_set_tolerance is None
                    else passes_set_tolerance,
                )
            )
        else:
            self.skipped.append(Skip(name, kernel.name, str(error)))


class Run(Protocol):
    """Of one group. The outcomes hold what is known, even after an exception."""

    present: Outcome
    earlier: Outcome

    def run(self) -> None: ...

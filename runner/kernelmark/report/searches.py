"""What `bench tune` adds to a report: an entry for each search, and one for each winner."""

import statistics
from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

import msgspec
from msgspec import UNSET, UnsetType

from kernelmark.model.errors import Status

INVALID = "invalid: "  # How the message of a skipped variant starts.

Values = dict[str, int | float | str]
TrialStatus = Literal["timed", "inaccurate", "invalid"] | Status


class Trial(msgspec.Struct, omit_defaults=True):
    """One variant. Its time, in nanoseconds, may rest on a single sample."""

    defines: Values
    status: TrialStatus
    real_time: float | None = None
    checked: bool = False  # On every dataset, and not only on the one that is timed.
    message: str = ""

    @property
    def key(self) -> frozenset[tuple[str, object]]:
        return frozenset(self.defines.items())


class _Place(msgspec.Struct, kw_only=True):
    """One entry of `kernels`, in one group and at one thread count."""

    suite: str
    params: Values
    backend: str
    kernel: str
    threads: int

    @property
    def entry(self) -> tuple[object, ...]:
        return self.suite, self.backend, self.kernel, self.threads

    @property
    def place(self) -> tuple[object, ...]:
        return *self.entry, frozenset(self.params.items())


class Search(_Place, kw_only=True):
    variants: int  # How many there are to try.
    trials: list[Trial]
    seconds: float = 0.0
    loaded: str | UnsetType = UNSET

    def ranking(self) -> list[tuple[float, Trial]]:
        timed = ((t.real_time, t) for t in self.trials if t.status == "timed" and t.real_time)
        return sorted(timed, key=lambda pair: pair[0])


class Winner(_Place, kw_only=True):
    name: str  # Of its row.
    defines: Values
    ties: list[Values]
    flags: str | UnsetType = UNSET
    triton_config: str | UnsetType = UNSET


class SingleChoice(NamedTuple):
    defines: Values
    slowdowns: list[float]  # In each search, its time over the best.

    @property
    def mean_slowdown(self) -> float:
        return statistics.geometric_mean(self.slowdowns)


def by_entry(searches: Iterable[Search]) -> list[list[Search]]:
    found: dict[object, list[Search]] = {}
    for search in searches:
        found.setdefault(search.entry, []).append(search)
    return list(found.values())


def best_single_choice(searches: Sequence[Search]) -> SingleChoice | None:
    """Among the variants that passed on every dataset in all these searches of one entry."""
    choices: dict[object, SingleChoice] = {}
    for ranking in map(Search.ranking, searches):
        for time, trial in ranking:
            if trial.checked:
                choice = choices.setdefault(trial.key, SingleChoice(trial.defines, []))
                choice.slowdowns.append(time / ranking[0][0])
    everywhere = (choice for choice in choices.values() if len(choice.slowdowns) == len(searches))
    return min(everywhere, key=lambda choice: choice.mean_slowdown, default=None)

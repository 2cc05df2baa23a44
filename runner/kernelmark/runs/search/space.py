"""The variants of one entry in one group, and what is known of each so far."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence

from msgspec.structs import replace

from kernelmark.model.case import Case, Group
from kernelmark.model.errors import CaseFailed, Unavailable
from kernelmark.model.values import Value
from kernelmark.report.model import NANOSECONDS_IN
from kernelmark.report.searches import Search, Trial, TrialStatus
from kernelmark.runs.invalid import why_invalid
from kernelmark.verify.judge import Accuracy


def is_variant(case: Case) -> bool:
    return bool(case.kernel.defines)


class Space:
    """Variants go by their index in `cases`."""

    def __init__(self, group: Group, cases: Sequence[Case]) -> None:
        self.group, self.cases = group, cases
        self.trials: dict[int, Trial] = {}
        self.seconds = 0.0  # Spent on the search.
        self._indices = {frozenset(c.kernel.defines.items()): n for n, c in enumerate(cases)}

    @classmethod
    def all_of(cls, group: Group) -> list[Space]:
        entries: dict[tuple[str, int], list[Case]] = {}
        for case in filter(is_variant, group.cases):
            entries.setdefault((case.kernel.name, case.threads), []).append(case)
        return [cls(group, cases) for cases in entries.values()]

    def find(self, defines: Mapping[str, Value]) -> int | None:
        return self._indices.get(frozenset(defines.items()))

    def witness(self, search: Search) -> Case | None:
        """The variant whose record of the user's code stands for the whole search's."""
        trials = [trial for _, trial in search.ranking()] or search.trials
        index = self.find(trials[0].defines) if trials else None
        return None if index is None else self.cases[index]

    def adopt(self, earlier: Search) -> None:
        """A crash, a hang or an error may have been the machine's doing, so it is tried again."""
        self.seconds = earlier.seconds
        for trial in earlier.trials:
            is_lasting = trial.status in ("timed", "inaccurate", "invalid", "wrong")
            if is_lasting and (index := self.find(trial.defines)) is not None:
                self.trials[index] = trial

    def untried(self) -> list[int]:
        return [index for index in range(len(self.cases)) if index not in self.trials]

    def is_refused(self, index: int) -> bool:
        return index in self.trials and self.trials[index].status != "timed"

    def times(self) -> dict[int, float]:
        """In seconds, of those that could still win, with the fastest first."""
        timed = [(t.real_time, index) for index, t in self.trials.items() if t.real_time]
        return {index: time / NANOSECONDS_IN["s"] for time, index in sorted(timed)}

    def set_times(self, seconds: Mapping[int, float]) -> None:
        for index, time in seconds.items():
            trial = self.trials.get(index) or Trial(self.cases[index].kernel.defines, "timed")
            self.trials[index] = replace(trial, real_time=time * NANOSECONDS_IN["s"])

    def update_times(self, seconds: Mapping[int, float]) -> None:
        """The machine's pace may have changed, so the older times are scaled to match."""
        old = self.times()
        if both := [index for index in seconds if index in old]:
            factor = min(seconds[i] for i in both) / min(old[i] for i in both)
            self.set_times({index: time * factor for index, time in old.items()})
        self.set_times(seconds)

    def set_checked(self, indices: Iterable[int]) -> None:
        for index in indices:
            self.trials[index] = replace(self.trials[index], checked=True)

    def _refuse(self, index: int, status: TrialStatus, message: str) -> None:
        self.trials[index] = Trial(self.cases[index].kernel.defines, status, message=message)

    def add_error(self, index: int, error: CaseFailed | Unavailable, is_built: bool) -> None:
        if isinstance(error, Unavailable):
            self._refuse(index, "invalid", str(error))
        elif cause := why_invalid(error, is_built):
            self._refuse(index, "invalid", cause)
        else:
            self._refuse(index, error.status, error.message)

    def add_inaccuracy(self, index: int, accuracy: Accuracy) -> None:
        text = f"loses {accuracy.bits_lost:.0f} bits" if accuracy.bits_lost else "rounds too much"
        if like := accuracy.like_format:
            text += f"; if that is meant, set `rounding: {like}`"
        self._refuse(index, "inaccurate", text)

    def search(self) -> Search:
        group, case = self.group, self.cases[0]
        return Search(
            suite=group.suite,
            params=group.params,
            backend=group.backend,
            kernel=case.kernel.name,
            threads=case.threads,
            variants=len(self.cases),
            trials=list(self.trials.values()),
            seconds=self.seconds,
        )

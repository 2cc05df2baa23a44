"""Checking and racing one entry's variants, in the group's workers."""

from __future__ import annotations

import math
import statistics
import time
from collections import deque
from collections.abc import Callable, Iterable, Sequence

from kernelmark.measure.contender import Contender
from kernelmark.measure.race import Race
from kernelmark.measure.sampler import Sampler
from kernelmark.model.errors import CaseFailed, Unavailable
from kernelmark.model.kernel import UserFunction
from kernelmark.runs import verification
from kernelmark.runs.builds import Builds
from kernelmark.runs.case_run import CaseRun
from kernelmark.runs.search.space import Space
from kernelmark.verify.verifier import POISON_BEFORE
from kernelmark.worker.group_workers import GroupWorkers

# For each round, how far behind the leader a variant may be and stay in.
_WAVE_MARGINS = (3.0, 1.4, 1.15)
_LAST_MARGINS = (math.inf, 1.25, 1.12, 1.08, 1.06, 1.05, *[1.04] * 2, *[1.03] * 4, *[1.02] * 12)
# The last race is among so many within this margin, and its rounds stop after these seconds.
_LAST_RACE_SIZE, _LAST_RACE_MARGIN, _LAST_RACE_SECONDS = 48, 1.2, 2.0
_FEWEST_FINALISTS, _MOST_FINALISTS = 3, 8
_MOST_CHECKED = 128
# A checked call may find its data in the cache where a timed one does not.
_CHECKED_CALL_FACTOR = 2
# A call hangs if it takes so many times the leader's time, and at least so many seconds.
_HANG_FACTOR, _LEAST_PATIENCE = 50, 2.0
# A Python kernel may compile in its first call, so any call gets so many times the usual first one.
_FIRST_CALL_FACTOR, _FIRST_PYTHON_PATIENCE = 10, 10.0


class Heats:
    def __init__(self, space: Space, builds: Builds, on_progress: Callable[[], None]) -> None:
        self._space, self._builds, self._on_progress = space, builds, on_progress
        self._runs: dict[int, CaseRun] = {}  # Those that are loaded, and have passed.
        self._first_calls, self._leader_seconds = deque[float](maxlen=32), 0.0
        self._cut_off: dict[int, float] = {}  # With the seconds that each was given.
        self._is_python = isinstance(space.cases[0].kernel.code, UserFunction)

    def use(self, workers: GroupWorkers) -> None:
        self._workers, self._runs = workers, {}
        self._sampler = Sampler(workers.group.settings, workers.backend)

    @property
    def patience(self) -> float:
        """The seconds after which a variant is taken to hang."""
        if self._first_calls:
            usual_first = _FIRST_CALL_FACTOR * statistics.median(self._first_calls)
            seconds = max(_LEAST_PATIENCE, _HANG_FACTOR * self._leader_seconds, usual_first)
        else:
            # With no leader yet, they may all just be slow.
            first = _FIRST_PYTHON_PATIENCE if self._is_python else _LEAST_PATIENCE
            seconds = max([first, *(2 * given for given in self._cut_off.values())])
        return min(seconds, self._space.group.settings.timeout)

    def _enter(self, indices: Iterable[int], deadline: float = math.inf) -> None:
        """Loads and checks them. Past the deadline, it stops once one has passed or hung."""
        for index in indices:
            if time.monotonic() > deadline and (self._runs or self._cut_off):
                return
            if index in self._runs:
                continue
            try:
                run = CaseRun.of(self._space.cases[index], self._workers, self._builds)
            except (CaseFailed, Unavailable) as error:
                self._space.add_error(index, error, is_built=False)
                continue
            self._runs[index], run.contender.timeout = run, self.patience
            run.check(POISON_BEFORE)
            if run.is_passing and run.last_call:
                self._first_calls.append(run.last_call.sample.seconds)
            self._remove_refused([index])
            self._on_progress()

    def _remove_refused(self, indices: Iterable[int]) -> None:
        for index in list(indices):
            run = self._runs[index]
            if error := run.contender.error:
                self._space.add_error(index, error, is_built=True)
                if self._space.trials[index].status == "timeout":
                    self._cut_off[index] = run.contender.timeout
            elif run.accuracy.inaccurate:
                self._space.add_inaccuracy(index, run.accuracy)
            else:
                continue
            self._runs.pop(index).contender.unload()

    def _race(
        self,
        indices: Iterable[int],
        margins: Sequence[float],
        kept: int,
        seconds: float = math.inf,
    ) -> list[int]:
        """Gives those that stayed in, with the fastest first."""
        runs = {index: self._runs[index] for index in indices if index in self._runs}
        index_of: dict[Contender, int] = {run.contender: index for index, run in runs.items()}
        bounds: dict[Contender, float] = {
            run.contender: _CHECKED_CALL_FACTOR * run.last_call.sample.seconds
            for run in runs.values()
            if run.last_call
        }
        race, deadline = Race(list(bounds), self._sampler, bounds), time.monotonic() + seconds
        race.run(margins, kept, lambda: time.monotonic() > deadline)
        verification.check_data(list(runs.values()), self._workers)
        self._remove_refused(runs)
        self._space.update_times({index_of[c]: time for c, time in race.standings()})
        self._leader_seconds = min(self._space.times().values(), default=0.0)
        self._on_progress()
        return [index_of[standing.contender] for standing in race.leaders()]

    def near_the_leader(self) -> list[int]:
        times = self._space.times()
        slowest = _LAST_RACE_MARGIN * min(times.values(), default=0.0)
        return [index for index in times if times[index] <= slowest][:_LAST_RACE_SIZE]

    def run_wave(self, wave: Sequence[int], deadline: float) -> None:
        """Races new variants against the leader."""
        entrants = [*self.near_the_leader()[:1], *wave]
        self._enter(entrants, deadline)
        self._race(entrants, _WAVE_MARGINS, kept=1)
        for index in self._runs.keys() - self.near_the_leader():
            self._runs.pop(index).contender.unload()

    def cut_off_too_soon(self) -> list[int]:
        """Those that would now be given far longer. They count as untried again."""
        hasty = [index for index, given in self._cut_off.items() if 2 * given <= self.patience]
        for index in hasty:
            del self._cut_off[index], self._space.trials[index]
        return hasty

    def unchecked(self) -> list[int]:
        """The fastest of those that have met only the timed dataset."""
        fastest = list(self._space.times())[:_MOST_CHECKED]
        return [index for index in fastest if not self._space.trials[index].checked]

    def check_other_datasets(self, indices: Sequence[int]) -> None:
        self._enter(indices)
        runs = {index: self._runs[index] for index in indices if index in self._runs}
        verification.check_other_datasets(list(runs.values()), self._workers)
        self._workers.fill()
        self._remove_refused(runs)
        self._space.set_checked(runs.keys() & self._runs.keys())

    def finalists(self, build: Callable[[Sequence[int]], None]) -> list[int]:
        """The waves gave each a few samples. This gives the close ones many more."""
        leaders: list[int] = []
        while not leaders and (close := self.near_the_leader()):
            build(close)
            self._enter(close)
            leaders = self._race(close, _LAST_MARGINS, _FEWEST_FINALISTS, _LAST_RACE_SECONDS)
        ranked = list(dict.fromkeys((*leaders, *self._space.times())))
        return ranked[: min(max(len(leaders), _FEWEST_FINALISTS), _MOST_FINALISTS)]

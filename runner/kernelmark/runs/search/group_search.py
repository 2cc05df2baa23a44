"""One group of `bench tune`: its variants race, and an ordinary run measures the finalists."""

from __future__ import annotations

import contextlib
import functools
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from kernelmark.model.case import Case, Group
from kernelmark.model.errors import CaseFailed, Unavailable
from kernelmark.report.searches import Search, Values, Winner
from kernelmark.runs.engine import Engine
from kernelmark.runs.group_run import GroupRun
from kernelmark.runs.invalid import as_skip
from kernelmark.runs.outcome import Outcome
from kernelmark.runs.precompiling import precompile
from kernelmark.runs.search import winners
from kernelmark.runs.search.heats import Heats
from kernelmark.runs.search.space import Space, is_variant
from kernelmark.runs.search.waves import Waves
from kernelmark.system import machine
from kernelmark.worker.group_workers import GroupWorkers, ReferenceFailed
from kernelmark.worker.process import close_all

# Of a group's time, what the finalists are expected to take, within these seconds.
_FINAL_SHARE, _MOST_FINAL_SECONDS = 0.25, 6.0
# Compiling beside others, or on a dataset with subnormal numbers, a call takes longer than usual.
_EXTRA_PATIENCE = 4
# The final is there to rank the finalists, and not to settle close calls with the baseline.
_MOST_RETRY_SECONDS = 1.0


@dataclass(frozen=True)
class Brief:
    """What a run asks of one entry's search."""

    space: Space
    most: float  # Variants to try.
    favourites: Sequence[Values]  # To try first.
    has_siblings: bool  # Whether the entry is searched at other parameters too.


class GroupSearch:
    """Stands in for a GroupRun. `present` and `spaces` hold what is known after an exception."""

    def __init__(
        self,
        group: Group,
        briefs: Sequence[Brief],
        seconds: float,
        engine: Engine,
        on_progress: Callable[[float], None],
        on_standings: Callable[[Search], None],
    ) -> None:
        self._group, self._briefs, self._engine = group, briefs, engine
        self._on_progress, self._on_standings = on_progress, on_standings
        self._deadline = time.monotonic() + seconds
        self._deadline -= min(_FINAL_SHARE * seconds, _MOST_FINAL_SECONDS)
        self._fraction = 0.0
        self.has_ended = False  # Whether it has had a final.
        self._heats = {b.space: Heats(b.space, engine.builds, self._progress) for b in briefs}
        self.spaces = list(self._heats)
        self._finalists: dict[Space, list[int]] = {}
        self.present, self.earlier, self.winners = Outcome(), Outcome(), list[Winner]()

    def _progress(self, fraction_of_step: float = 0.0) -> None:
        self._on_progress(self._fraction)

    def run(self) -> None:
        """After Ctrl-C the best so far still get their final, unless it is pressed again."""
        try:
            try:
                self._qualify(self._briefs, is_thorough=False, explores=True)
            except KeyboardInterrupt:
                # Any of them may be in mid-call.
                close_all(list(self._engine.pool.shared.live))
                if started := [brief for brief in self._briefs if brief.space.times()]:
                    self._qualify(started, is_thorough=False, explores=False)
                    self._final()
                raise
            self._final()
        except ReferenceFailed as failure:
            for space in self._heats:
                self.present.add_error(space.cases[0], CaseFailed("error", str(failure)))
        finally:
            self._add_refused()

    @contextlib.contextmanager
    def _workers(self) -> Iterator[GroupWorkers]:
        workers = GroupWorkers(self._engine.pool, self._group)
        # On one CPU, as in a group's run. Builds get them all back.
        with workers, machine.running_on(machine.cpus()[:1]):
            workers.allocate()
            workers.fill()
            yield workers

    def _build(self, space: Space, indices: Sequence[int]) -> None:
        group = replace(self._group, cases=tuple(space.cases[index] for index in indices))
        with machine.running_on(machine.cpus()):
            self._engine.builds.run([group], self._progress, in_batches=True)
            # A variant that hangs must not hold the others up for the suite's whole timeout.
            timeout = min(group.settings.timeout, _EXTRA_PATIENCE * self._heats[space].patience)
            group = replace(group, settings=replace(group.settings, timeout=timeout))
            new = {space.cases[index].name for index in indices if index not in space.trials}
            precompile(
                [group.only(lambda case: case.name in new)], self._engine.pool, self._progress
            )

    def _qualify(self, briefs: Sequence[Brief], is_thorough: bool, explores: bool) -> None:
        """Finds each entry's finalists. A thorough round first tries the other datasets."""
        if not briefs:
            return
        with self._workers() as workers:
            for number, brief in enumerate(briefs):
                space, heats, start = brief.space, self._heats[brief.space], time.monotonic()
                build = functools.partial(self._build, space)
                heats.use(workers)
                try:
                    if explores:
                        deadline = start + (self._deadline - start) / (len(briefs) - number)
                        self._explore(brief, deadline, number)
                    # The best single choice may be a finalist nowhere, and must be right too.
                    if is_thorough or (brief.has_siblings and explores):
                        build(unchecked := heats.unchecked())
                        heats.check_other_datasets(unchecked)
                    self._finalists[space] = heats.finalists(build)
                finally:
                    space.seconds += time.monotonic() - start

    def _explore(self, brief: Brief, deadline: float, number: int) -> None:
        space, heats = brief.space, self._heats[brief.space]
        first = (index for index in map(space.find, brief.favourites) if index is not None)
        waves = Waves(space, deadline, brief.most, list(first))
        for wave in waves:
            self._build(space, [*heats.near_the_leader()[:1], *wave])
            heats.run_wave(wave, deadline)
            while time.monotonic() < deadline and (hasty := heats.cut_off_too_soon()):
                heats.run_wave(hasty, deadline)
            done = (number + waves.fraction_done) / len(self._briefs)
            self._fraction = (1 - _FINAL_SHARE) * done
            self._on_standings(space.search())

    def _final_cases(self) -> tuple[Case, ...]:
        cases = [case for case in self._group.cases if not is_variant(case)]
        baselines = {case.baseline for case in self._group.cases}
        for space, finalists in self._finalists.items():
            wanted = (*finalists, *(n for n, c in enumerate(space.cases) if c.name in baselines))
            # One that an earlier final refused might pass the next by chance.
            finalists[:] = [index for index in dict.fromkeys(wanted) if not space.is_refused(index)]
            timeout = _EXTRA_PATIENCE * self._heats[space].patience
            cases += [replace(space.cases[index], timeout=timeout) for index in finalists]
        return tuple(cases)

    def _final(self) -> None:
        """Again, with other finalists, for as long as the checks refuse a race's leader."""

        def on_progress(fraction: float) -> None:
            self._on_progress(1 - _FINAL_SHARE * (1 - fraction))

        settings = self._group.settings
        settings = replace(settings, retry_time=min(settings.retry_time, _MOST_RETRY_SECONDS))
        while True:
            group = replace(self._group, settings=settings, cases=self._final_cases())
            self._engine.builds.run([group], self._progress)
            run = GroupRun(group, self._engine, on_progress)
            run.run()
            self.present, self.has_ended = run.present, True
            self.winners = [w for s in self._finalists if (w := self._judge(s))]
            beaten = [
                brief
                for brief in self._briefs
                if (finalists := self._finalists.get(brief.space))
                and (times := brief.space.times())
                and finalists[0] not in times
            ]
            if not beaten:
                return
            self._qualify(beaten, is_thorough=True, explores=False)

    def _judge(self, space: Space) -> Winner | None:
        outcome = self.present
        measured = {measurement.name: measurement for measurement in outcome.measurements}
        errors: dict[str, CaseFailed | Unavailable] = {
            **{f.name: CaseFailed(f.status, f.message) for f in outcome.failed},
            **{skip.name: Unavailable(skip.message) for skip in outcome.skipped},
        }
        series = {}
        for index in self._finalists[space]:
            case = space.cases[index]
            if not (found := measured.get(case.name)):
                is_built = not self._engine.builds.has_failed(case.kernel, self._group)
                space.add_error(index, errors[case.name], is_built)
            elif found.accuracy and found.accuracy.inaccurate:
                space.add_inaccuracy(index, found.accuracy)
            else:
                series[index] = found.repetitions[0].series
        return winners.choose(space, series) if series else None

    def _add_refused(self) -> None:
        """The variants that fell before the final join its failures and skips."""
        outcome = self.present
        known = {f.name for f in outcome.failed} | {skip.name for skip in outcome.skipped}
        for space in self._heats:
            can_run = any(trial.status != "invalid" for trial in space.trials.values())
            for index, trial in space.trials.items():
                case, status = space.cases[index], trial.status
                if status == "timed" or status == "inaccurate" or case.name in known:
                    continue
                if status == "invalid" and can_run:
                    outcome.skipped.append(as_skip(case, trial.message))
                else:
                    error = CaseFailed("error" if status == "invalid" else status, trial.message)
                    outcome.add_error(case, error)

"""One group in the stages that follow the build: verify, measure, verify, report."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator, Sequence

from kernelmark.measure.conditions import Conditions
from kernelmark.measure.contender import Contender
from kernelmark.measure.group_limits import GroupLimits
from kernelmark.measure.pairs import Pair
from kernelmark.measure.sampler import Sampler
from kernelmark.model.case import Case, Group
from kernelmark.model.errors import NOT_CHECKED, CaseFailed, Unavailable, UsageError
from kernelmark.model.kernel import Benchmark
from kernelmark.runs import new_data, verification
from kernelmark.runs.case_run import CaseRun
from kernelmark.runs.engine import Engine
from kernelmark.runs.executable_run import ExecutableRun
from kernelmark.runs.outcome import Outcome, Repetition
from kernelmark.runs.plan import prepared
from kernelmark.runs.verification import passing
from kernelmark.stats.series import Round
from kernelmark.system import machine
from kernelmark.worker.group_workers import GroupWorkers, ReferenceFailed, has_room_for_spares

# The share of a group's time that checking takes on either side of sampling, for the progress bar.
_CHECK_SHARE = 0.2
_NO_ROOM = "not timed on new data, for which the inputs leave too little memory"


class GroupRun:
    """`present` and `earlier` hold each side's results, and failures after an exception."""

    def __init__(self, group: Group, engine: Engine, on_progress: Callable[[float], None]) -> None:
        self._group, self._engine, self._on_progress = group, engine, on_progress
        self._workers = GroupWorkers(engine.pool, group)
        self.present, self.earlier = Outcome(), Outcome()
        self._runs = self._case_runs(group.cases, self.present)
        self._earlier_runs = self._case_runs(engine.earlier_cases(group), self.earlier)
        self._all = [*self._runs.values(), *self._earlier_runs.values()]

    def _case_runs(self, cases: Sequence[Case], outcome: Outcome) -> dict[str, CaseRun]:
        runs = {}
        for case in cases:
            try:
                if unbuilt := self._engine.unbuilt.get((case.name, case.kernel.checkout)):
                    raise unbuilt
                runs[case.name] = CaseRun.of(case, self._workers, self._engine.builds)
            except (CaseFailed, Unavailable) as error:
                outcome.add_error(case, error)
        return runs

    def run(self) -> None:
        is_finished = False
        try:
            # Sharing the kernels' first CPU, the supervisor keeps it from going idle between turns,
            # and neither has to wait for the other's CPU to wake.
            with self._workers, machine.running_on(machine.cpus()[:1]):
                self._run_stages()
            is_finished = True
        except ReferenceFailed as failure:
            for run in passing(self._all):
                run.contender.error = CaseFailed("error", str(failure))
        finally:
            for runs, outcome in ((self._runs, self.present), (self._earlier_runs, self.earlier)):
                for run in runs.values():
                    if run.contender.error:
                        outcome.add_error(run.case, run.contender.error, run.passes_set_tolerance)
                    elif is_finished:
                        outcome.measurements.append(run.measurement())

    def _run_stages(self) -> None:
        workers = self._workers
        if not self._all:
            return
        workers.allocate()
        workers.fill()
        verification.check_before_timing(
            self._all, workers, lambda fraction: self._on_progress(_CHECK_SHARE * fraction)
        )
        if self._engine.is_dry_run:
            self._time_one_call()
        elif passing(list(self._runs.values())):
            self._measure()
        self._on_progress(1 - _CHECK_SHARE)
        verification.check_after_timing(self._all, workers)
        if not self._engine.is_dry_run:
            verification.spot_check_all(self._all, workers)
            if has_room_for_spares(self._group, workers.inventory):
                new_data.time_on_new_data(self._all, workers)
            else:
                self._warn([_NO_ROOM])
        for run in passing(list(self._runs.values())):
            run.note_math_libraries()
        verification.check_other_datasets(self._all, workers)
        self._warn(workers.warnings())
        verification.refuse_impossible_times(self._all, workers)
        if self._engine.explains:
            workers.fill()  # The data that was timed.
            for run in passing(list(self._runs.values())):
                run.explanation = run.contender.explain()

    def _warn(self, warnings: list[str]) -> None:
        for run in self._all:
            run.warnings = run.warnings + warnings

    def _time_one_call(self) -> None:
        for run in passing(self._all):
            try:
                run.contender.record(Round(0, 0), run.contender.call(poison=None).sample)
                run.repetitions.append(Repetition(run.contender.series))
            except (CaseFailed, Unavailable) as error:
                run.contender.error = error

    @contextlib.contextmanager
    def _restart(self, contenders: Sequence[Contender], generation: int) -> Iterator[None]:
        """Kernels are checked in every process that times them."""
        verification.check_data(self._all, self._workers)
        runs = [run for run in self._all if run.contender in contenders]
        for run in runs:
            run.contender.generation = generation
        verification.check_before_timing(runs, self._workers, lambda fraction: None)
        yield
        verification.check_after_timing(runs, self._workers)
        self._workers.end_generation(generation)
        for run in runs:
            run.contender.generation = 0

    def _pairs(self, runs: Sequence[CaseRun]) -> tuple[list[Pair], list[Pair]]:
        """Those with a baseline, and those with the earlier revision."""
        with_baseline, with_earlier = [], []
        for run in runs:
            baseline = self._runs.get(run.case.baseline or "")
            if baseline and baseline is not run and baseline.is_passing:
                run.contender.partners.append(baseline.contender)
                with_baseline.append(Pair(baseline.contender, run.contender))
            if (earlier := self._earlier_runs.get(run.case.name)) and earlier.is_passing:
                gate = self._engine.fail_above
                with_earlier.append(Pair(earlier.contender, run.contender, True, gate))
        return with_baseline, with_earlier

    def _watch_users_kernels(self) -> None:
        """So that damage is blamed on the right one of several. One alone needs no watching."""
        users = [run for run in passing(self._all) if run.case.kernel.is_users]
        # On a CPU, the look would bring cold buffers into the cache.
        is_harmless = self._workers.ring.cache == "hot" or self._group.backend != "cpu"
        for run in users:
            run.contender.is_watched = is_harmless and len(users) > 1

    def _measure(self) -> None:
        workers, settings = self._workers, self._group.settings
        conditions, repetition = Conditions(workers.hazards, workers.pool.cpu_seconds), 0

        def on_progress(fraction: float) -> None:
            conditions.look()
            done = (repetition + fraction) / settings.repetitions
            self._on_progress(_CHECK_SHARE + (1 - 2 * _CHECK_SHARE) * done)

        sampler = Sampler(settings, workers.backend, self._restart, on_progress)
        runs = passing(list(self._runs.values()))
        limits = GroupLimits(workers, sampler)
        for run in runs:
            limits.add(run.contender, run.case.threads, run.case.kernel.rounding)
        with_baseline, with_earlier = self._pairs(runs)
        self._watch_users_kernels()
        for contender in (*(run.contender for run in runs), *(pair.old for pair in with_earlier)):
            sampler.warm_up(contender)

        verification.spot_check_at_random(self._all, workers)
        for repetition in range(settings.repetitions):
            pairs = with_baseline + with_earlier * (repetition == 0)
            sampler.run([run.contender for run in passing(runs)], pairs)
            for run in passing(list(self._earlier_runs.values())) * (repetition == 0):
                run.repetitions += [Repetition(run.contender.series)] * bool(
                    run.contender.series.calls
                )
            timed = passing(runs)
            found = limits.fractions([run.contender for run in timed])
            for run, fractions in zip(timed, found, strict=True):
                run.repetitions.append(Repetition(run.contender.series, fractions))
        warnings = {on_host: conditions.warnings(on_host) for on_host in (False, True)}
        for run in runs:
            run.warnings = warnings[not run.last_call or run.last_call.is_on_host]


class RefusedRun:
    """Of a problem whose reference cannot be used."""

    def __init__(self, group: Group, error: CaseFailed | Unavailable) -> None:
        self.present, self.earlier = Outcome(), Outcome()
        for case in group.cases:
            self.present.add_error(case, error)

    def run(self) -> None:
        """There is nothing to run."""


def run_for(
    group: Group, engine: Engine, on_progress: Callable[[float], None]
) -> tuple[Group, GroupRun | ExecutableRun | RefusedRun]:
    """Also gives the group as it will run, since a problem's signature is found only now."""
    try:
        group = prepared(group, engine.pool) if group.op.is_problem else group
    except UsageError as error:
        return group, RefusedRun(group, CaseFailed("error", f"{NOT_CHECKED} of {error}"))
    except Unavailable as error:
        return group, RefusedRun(group, error)
    is_executable = isinstance(group.cases[0].kernel.code, Benchmark)
    return group, (ExecutableRun if is_executable else GroupRun)(group, engine, on_progress)

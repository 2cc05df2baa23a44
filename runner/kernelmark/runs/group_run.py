"""One group in a worker: load the kernels, check them, sample them, and check them again."""

from __future__ import annotations

import contextlib
import uuid
from collections.abc import Iterator
from dataclasses import dataclass, field
from multiprocessing.connection import Connection

from kernelmark.backends.base import Backend, Unavailable
from kernelmark.backends.buffers import Dataset, Ring
from kernelmark.build.compiler import CompileError
from kernelmark.measure.conditions import Conditions
from kernelmark.measure.limits import Limit
from kernelmark.measure.measurement import Measurement, Repetition, failure_of
from kernelmark.measure.sampler import Runner, Sampler, warmup_for
from kernelmark.model.case import Case, Group
from kernelmark.ops.contract import Accuracy, Mismatch
from kernelmark.report import model
from kernelmark.system import machine
from kernelmark.verify.verifier import POISON_AFTER, POISON_BEFORE, Verifier
from kernelmark.worker.loading import load, prepare
from kernelmark.worker.protocol import Mode, Ready, Spoilt, Status, TakeTurn, Turn, UnknownCulprit
from kernelmark.worker.user_code import describe_error

# The share of a group's time that checking takes on either side of sampling, for the progress bar.
_CHECK_SHARE = 0.2


@dataclass(eq=False)
class _Entrant:
    case: Case
    runner: Runner
    accuracy: Accuracy = field(default_factory=lambda: Accuracy(0.0))
    repetitions: list[Repetition] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


class _Blamed(Exception):
    """A kernel's failure, already reported."""


class Trial:
    def __init__(self, group: Group, backend: Backend, status: Status, pipe: Connection) -> None:
        self._group, self._backend, self._status, self._pipe = group, backend, status, pipe
        status.progress = 0.0
        ring = Ring.of(group, type(backend), backend.inventory)
        self._dataset = Dataset(group.op, ring, backend)
        self._entrants: list[_Entrant] = []
        self._indices = {case.name: index for index, case in enumerate(group.cases)}

    def run(self, mode: Mode) -> list[Measurement]:
        try:
            return self._run(mode)
        finally:
            # Runners refer back to this trial, so the buffers would wait for a collection.
            self._entrants.clear()

    def _run(self, mode: Mode) -> list[Measurement]:
        group = self._group
        verifier = Verifier(group.op, self._dataset, self._backend, group.settings.seed)
        for case in group.cases:
            with contextlib.suppress(_Blamed):
                self._entrants.append(self._enter(case))
        self._check_all(verifier, POISON_BEFORE, progress_from=0.0)
        if mode is Mode.DRY_RUN:
            self._time_one_call()
        elif mode is Mode.TURNS:
            self._take_turns()
        else:
            self._sample()
        self._blame_damage(verifier)
        self._check_all(verifier, POISON_AFTER, progress_from=1 - _CHECK_SHARE)
        del verifier
        self._probe()
        pairing = uuid.uuid4().hex
        return [self._measurement(entrant, pairing) for entrant in self._standing()]

    def _probe(self) -> None:
        if not (probe := self._group.op.probe()):
            return
        if probed := [e for e in self._standing() if probe.applies_to(e.case.kernel)]:
            verifier = Verifier(probe, self._dataset, self._backend, self._group.settings.seed)
            for entrant in probed:
                self._check(entrant, verifier, POISON_BEFORE)

    def _standing(self) -> list[_Entrant]:
        return [entrant for entrant in self._entrants if not entrant.runner.failed]

    def _fail(self, case: Case, status: model.Status, message: str) -> None:
        self._pipe.send(failure_of(case, status, message))

    def _skip(self, case: Case, obstacle: Unavailable) -> _Blamed:
        self._pipe.send(model.Skip(case.name, case.kernel.name, str(obstacle)))
        return _Blamed()

    @contextlib.contextmanager
    def _blaming(self, case: Case) -> Iterator[None]:
        """Whatever goes wrong inside, a crash or a hang included, is this case's fault."""
        self._status.enter(self._indices[case.name])
        try:
            yield
        except BaseException as error:
            self._fail(case, "error", describe_error(error))
            raise (_Blamed if self._backend.is_healthy() else Spoilt) from None
        finally:
            self._status.leave()

    def _enter(self, case: Case) -> _Entrant:
        try:
            library = prepare(case.kernel, self._backend)
        except Unavailable as obstacle:
            raise self._skip(case, obstacle) from None
        except (CompileError, OSError) as error:
            self._fail(case, "error", str(error))
            raise _Blamed from None

        @contextlib.contextmanager
        def watch(runner: Runner) -> Iterator[None]:
            try:
                with self._blaming(case):
                    yield
            except _Blamed:
                runner.failed = True

        with self._blaming(case):
            try:
                entry = load(case.kernel, library, self._group.op, self._backend)
                timer = self._backend.timer(entry, self._dataset, case.threads)
                return _Entrant(case, Runner(timer, watch))
            except Unavailable as obstacle:
                skipped = self._skip(case, obstacle)
        raise skipped

    def _check_all(self, verifier: Verifier, poison: int, progress_from: float) -> None:
        standing, tolerance = self._standing(), self._group.settings.tolerance
        for index, entrant in enumerate(standing):
            self._status.progress = progress_from + _CHECK_SHARE * index / len(standing)
            if accuracy := self._check(entrant, verifier, poison):
                entrant.accuracy = max(entrant.accuracy, accuracy)
                if tolerance is not None and (error := accuracy.relative_error) > tolerance:
                    self._reject(entrant, f"relative error {error:.3g} is above the tolerance")

    def _check(self, entrant: _Entrant, verifier: Verifier, poison: int) -> Accuracy | None:
        def call() -> None:
            with self._blaming(entrant.case):
                entrant.runner.timer.replay()

        try:
            return verifier.check(call, entrant.case.kernel.rounding, poison)
        except Mismatch as mismatch:
            self._reject(entrant, str(mismatch))
        except _Blamed:
            entrant.runner.failed = True
        return None

    def _reject(self, entrant: _Entrant, message: str) -> None:
        self._fail(entrant.case, "wrong", message)
        entrant.runner.failed = True

    def _time_one_call(self) -> None:
        for entrant in self._standing():
            runner = entrant.runner
            with runner.watch(runner):
                runner.record(0, runner.timer.call())
                entrant.repetitions.append(Repetition(runner.series, None))

    def _take_turns(self) -> None:
        runners = {self._indices[entrant.case.name]: entrant.runner for entrant in self._entrants}
        self._pipe.send(Ready())
        while isinstance(turn := self._pipe.recv(), TakeTurn):
            sample = None
            if (runner := runners.get(turn.case_index)) and not runner.failed:
                with runner.watch(runner):
                    sample = runner.timer.measure(turn.calls)
                self._backend.step_aside()
            self._pipe.send(Turn(sample))

    def _sample(self) -> None:
        settings, entrants = self._group.settings, self._standing()
        sampler = Sampler(settings, type(self._backend))
        conditions = Conditions(self._backend)
        limits = {
            threads: Limit(self._dataset, self._backend, sampler, threads)
            for threads in sorted({entrant.case.threads for entrant in entrants})
        }
        runners = {entrant.case.name: entrant.runner for entrant in entrants}
        for entrant in entrants:
            case, runner = entrant.case, entrant.runner
            runner.yardsticks = limits[case.threads].finalists
            if case.baseline in runners and case.baseline != case.name:
                runner.partners.append(runners[case.baseline])
            sampler.warm_up(runner, warmup_for(case, settings))

        for index in range(settings.repetitions):

            def on_progress(fraction: float, index: int = index) -> None:
                conditions.look()
                done = (index + fraction) / settings.repetitions
                self._status.progress = _CHECK_SHARE + (1 - 2 * _CHECK_SHARE) * done

            sampler.run([entrant.runner for entrant in self._standing()], on_progress)
            for threads, limit in limits.items():
                team = [entrant for entrant in self._standing() if entrant.case.threads == threads]
                series = [entrant.runner.series for entrant in team]
                fractions = limit.fractions([entrant.runner for entrant in team])
                for entrant, own, fraction in zip(team, series, fractions, strict=True):
                    entrant.repetitions.append(Repetition(own, fraction))
        warnings = {on_host: conditions.warnings(on_host) for on_host in (False, True)}
        for entrant in entrants:
            entrant.warnings = warnings[entrant.runner.timer.is_on_host]

    def _blame_damage(self, verifier: Verifier) -> None:
        if not (damage := verifier.damage()):
            return
        if len(self._entrants) > 1:
            raise UnknownCulprit
        for entrant in self._standing():
            self._reject(entrant, f"{damage} while it was being timed")

    def _measurement(self, entrant: _Entrant, pairing: str) -> Measurement:
        case, accuracy = entrant.case, entrant.accuracy
        notes = [entrant.runner.timer.note] if entrant.runner.timer.note else []
        if case.threads > machine.max_threads():
            notes.append(f"more threads than the {machine.max_threads()} CPUs")
        return Measurement(
            case.name,
            self._dataset.ring.cache,
            entrant.repetitions,
            accuracy.relative_error if self._group.op.is_verified else None,
            accuracy.inaccurate,
            notes,
            entrant.warnings,
            pairing,
        )

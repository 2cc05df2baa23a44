"""Following one group through one worker, and blaming a case if the worker dies or hangs."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from kernelmark.measure.measurement import Measurement, failure_of
from kernelmark.model.case import Case, Group
from kernelmark.report.model import Failure, Skip, Status
from kernelmark.worker.process import Worker, WorkerDied
from kernelmark.worker.protocol import (
    Ready,
    Spoilt,
    Turn,
    UnknownCulprit,
)

# Seldom, since each look takes a core from the kernel.
_POLL_SECONDS = 0.25


@dataclass
class Outcome:
    """Filled as a group runs, so that it is of use after an interruption too."""

    measurements: list[Measurement] = field(default_factory=list)
    failed: list[Failure] = field(default_factory=list)
    skipped: list[Skip] = field(default_factory=list)

    def fail(self, cases: Sequence[Case], status: Status, message: str) -> None:
        self.failed += [failure_of(case, status, message) for case in self.unsettled(cases)]

    def unsettled(self, cases: Sequence[Case]) -> tuple[Case, ...]:
        settled = {
            result.name
            for part in (self.measurements, self.failed, self.skipped)
            for result in part
        }
        return tuple(case for case in cases if case.name not in settled)


@dataclass
class Attempt:
    """One group in one worker."""

    worker: Worker
    group: Group
    outcome: Outcome
    on_progress: Callable[[float], None]
    ending: object = None

    def tell(self, request: object) -> None:
        if not self.ending:
            self.worker.send(request)

    def ask(self, request: object) -> object:
        self.tell(request)
        return self.answer()

    def answer(self) -> object:
        """The next message that is no failure or skip. Once the attempt is over, its ending."""
        while not self.ending:
            try:
                message = self.worker.receive(min(_POLL_SECONDS, self.group.settings.timeout))
            except WorkerDied as death:
                self._blame("crashed", str(death))
                break
            if isinstance(message, Ready | Turn):
                return message
            if isinstance(message, Failure):
                self.outcome.failed.append(message)
            elif isinstance(message, Skip):
                self.outcome.skipped.append(message)
            elif message is None:
                self._watch_the_clock()
            else:
                self.ending = message
        return self.ending

    def _watch_the_clock(self) -> None:
        running, timeout = self.worker.status.running(), self.group.settings.timeout
        if running and running[1] > timeout:
            self._blame("timeout", f"no answer in {timeout:g} s", running)
        else:
            self.on_progress(self.worker.status.progress)

    def _blame(
        self, status: Status, message: str, running: tuple[int, float] | None = None
    ) -> None:
        running = running or self.worker.status.running()
        if running or len(self.group.cases) == 1:
            self.outcome.fail([self.group.cases[running[0] if running else 0]], status, message)
            self.ending = Spoilt()
        else:
            self.ending = UnknownCulprit()

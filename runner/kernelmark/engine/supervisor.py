"""Running groups in workers, so that a crash or a hang costs one case."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from kernelmark.backends import BACKENDS, devices
from kernelmark.backends.base import Inventory
from kernelmark.case import Case, Device, Group
from kernelmark.engine.process import Worker, WorkerDied, variables_for
from kernelmark.engine.protocol import (
    Finished,
    GroupError,
    ListDevices,
    RunGroup,
    TakeInventory,
    UnknownCulprit,
)
from kernelmark.results.measurement import Measurement, failure_of
from kernelmark.results.model import Failure, Skip, Status

# Seldom, since each look takes a core from the kernel.
_POLL_SECONDS = 0.25
_INVENTORY_SECONDS = 120

_Variables = tuple[tuple[str, str], ...]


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


class Supervisor:
    def __init__(self, dry_run: bool = False) -> None:
        self._dry_run = dry_run
        # One worker for each environment that a back end or a device asks for.
        self._workers: dict[_Variables, Worker] = {}
        self._variables: _Variables = ()  # Those of the worker last used.
        self._inventories: dict[tuple[str, int | None], Inventory] = {}
        self._device_names: dict[str, tuple[str, ...]] = {}

    def __enter__(self) -> Supervisor:
        return self

    def __exit__(self, *exception: object) -> None:
        while self._workers:
            self._workers.popitem()[1].kill()

    def _dismiss_worker(self) -> None:
        if worker := self._workers.pop(self._variables, None):
            worker.kill()

    def hire(self, backend: str = "cpu", device: int | None = None) -> Worker:
        """Called early, this lets the worker start up while the run is planned."""
        self._variables = tuple(variables_for(backend, device).items())
        if self._variables not in self._workers:
            self._workers[self._variables] = Worker(dict(self._variables))
        return self._workers[self._variables]

    def _enquire(self, request: object, backend: str, device: int | None) -> object:
        """The answer; or else how the worker died, or None if it hung."""
        worker = self.hire(backend, device)
        worker.send(request)
        try:
            answer = worker.receive(_INVENTORY_SECONDS)
        except WorkerDied as death:
            answer = death
        if answer is None or isinstance(answer, WorkerDied):
            self._dismiss_worker()
        return answer

    def device_names(self, backend: str) -> tuple[str, ...]:
        if backend not in self._device_names:
            is_known = BACKENDS[backend].inventory_without_runtime()
            answer = () if is_known else self._enquire(ListDevices(backend), backend, None)
            self._device_names[backend] = answer if isinstance(answer, tuple) else ()
        return self._device_names[backend]

    def _index(self, backend: str, device: Device | None) -> int | None:
        return None if device is None else devices.find(device, self.device_names(backend))

    def inventory(self, backend: str, device: Device | None = None) -> Inventory:
        index = self._index(backend, device)
        if device is not None and index is None:
            names = self.device_names(backend)
            missing = f"{backend} has no device {device!r}; it has {devices.listing(names)}"
            return Inventory(missing if names else self.inventory(backend).obstacle or missing)
        if (backend, index) not in self._inventories:
            known = BACKENDS[backend].inventory_without_runtime()
            self._inventories[backend, index] = known or self._take_inventory(backend, index)
        return self._inventories[backend, index]

    def _take_inventory(self, backend: str, device: int | None) -> Inventory:
        answer = self._enquire(TakeInventory(backend, device), backend, device)
        if isinstance(answer, Inventory):
            return answer
        return Inventory(f"{backend} failed to start ({answer or 'it hung'}); check its driver")

    def run(self, group: Group, outcome: Outcome, on_progress: Callable[[float], None]) -> None:
        """Settles every case. After a fault, those that remain start again in a new worker."""
        while cases := outcome.unsettled(group.cases):
            remaining = dataclasses.replace(group, cases=cases)
            ending = self._attempt(remaining, outcome, on_progress)
            if isinstance(ending, Finished):
                outcome.measurements += ending.measurements
                return
            self._dismiss_worker()
            if isinstance(ending, GroupError):
                outcome.fail(cases, "error", str(ending))
            elif isinstance(ending, UnknownCulprit):
                self._find_culprit(remaining, outcome, on_progress)

    def _attempt(
        self, group: Group, outcome: Outcome, on_progress: Callable[[float], None]
    ) -> object:
        device = self._index(group.backend, group.device)
        worker = self.hire(group.backend, device)
        worker.send(RunGroup(group, device, self._dry_run))
        timeout = group.settings.timeout
        while True:
            try:
                message = worker.receive(min(_POLL_SECONDS, timeout))
            except WorkerDied as death:
                running = worker.status.running()
                if not running and len(group.cases) > 1:
                    return UnknownCulprit()
                outcome.fail([group.cases[running[0] if running else 0]], "crashed", str(death))
                return None
            if isinstance(message, Failure):
                outcome.failed.append(message)
            elif isinstance(message, Skip):
                outcome.skipped.append(message)
            elif message is not None:
                return message
            elif (running := worker.status.running()) and running[1] > timeout:
                outcome.fail([group.cases[running[0]]], "timeout", f"no answer in {timeout:g} s")
                return None
            else:
                on_progress(worker.status.progress)

    def _find_culprit(
        self, group: Group, outcome: Outcome, on_progress: Callable[[float], None]
    ) -> None:
        """Runs each case alone. If one fails, the others stay unsettled, to be paired again."""
        alone = Outcome()
        for case in outcome.unsettled(group.cases):
            self.run(dataclasses.replace(group, cases=(case,)), alone, on_progress)
            self._dismiss_worker()
        outcome.failed += alone.failed
        outcome.skipped += alone.skipped
        if not alone.failed:
            outcome.measurements += alone.measurements

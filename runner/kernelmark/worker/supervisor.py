"""Running groups in workers, so that a crash or a hang costs one case."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Mapping

from kernelmark.backends import BACKENDS, devices
from kernelmark.backends.base import Inventory
from kernelmark.model.case import Device, Group
from kernelmark.worker.attempt import Attempt, Outcome
from kernelmark.worker.process import Worker, WorkerDied, variables_for
from kernelmark.worker.protocol import (
    Finished,
    GroupError,
    ListDevices,
    Mode,
    RunGroup,
    TakeInventory,
    UnknownCulprit,
)

_INVENTORY_SECONDS = 120

_Variables = tuple[tuple[str, str], ...]


class Supervisor:
    def __init__(
        self, mode: Mode = Mode.SAMPLE, variables: Mapping[str, str] | None = None
    ) -> None:
        self._mode, self._shared_variables = mode, dict(variables or {})
        # One worker for each environment that a back end or a device asks for.
        self._workers: dict[_Variables, Worker] = {}
        self._variables: _Variables = ()  # Those of the worker last used.
        self._inventories: dict[tuple[str, int | None], Inventory] = {}
        self._device_names: dict[str, tuple[str, ...]] = {}

    def __enter__(self) -> Supervisor:
        return self

    def __exit__(self, *exception: object) -> None:
        self.dismiss_workers()

    def dismiss_workers(self) -> None:
        while self._workers:
            self._workers.popitem()[1].kill()

    def _dismiss_worker(self) -> None:
        if worker := self._workers.pop(self._variables, None):
            worker.kill()

    def hire(self, backend: str = "cpu", device: int | None = None) -> Worker:
        """Called early, this lets the worker start up while the run is planned."""
        self._variables = tuple(variables_for(backend, device).items())
        if self._variables not in self._workers:
            self._workers[self._variables] = Worker(self._shared_variables | dict(self._variables))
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
            attempt = self.begin(remaining, self._mode, outcome, on_progress)
            if isinstance(ending := attempt.answer(), Finished):
                outcome.measurements += ending.measurements
                return
            self.clear_up(attempt)

    def begin(
        self, group: Group, mode: Mode, outcome: Outcome, on_progress: Callable[[float], None]
    ) -> Attempt:
        device = self._index(group.backend, group.device)
        worker = self.hire(group.backend, device)
        worker.send(RunGroup(group, device, mode))
        return Attempt(worker, group, outcome, on_progress)

    def clear_up(self, attempt: Attempt) -> None:
        """If the attempt ended badly, replaces its worker and settles at least one of its cases."""
        if isinstance(attempt.ending, Finished):
            return
        self._dismiss_worker()
        if isinstance(attempt.ending, GroupError):
            attempt.outcome.fail(attempt.group.cases, "error", str(attempt.ending))
        elif isinstance(attempt.ending, UnknownCulprit):
            self._find_culprit(attempt.group, attempt.outcome, attempt.on_progress)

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

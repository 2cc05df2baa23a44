"""The worker in which kernels run: one user's kernel, or else the built-in ones."""

from __future__ import annotations

import functools
import gc
import os
import statistics
from collections.abc import Hashable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any, NamedTuple

from kernelmark import _core
from kernelmark.backends import interop, limit_calls
from kernelmark.backends.arithmetic import ArithmeticKernel, Loop
from kernelmark.backends.base import Backend, Inventory
from kernelmark.backends.buffers import Buffers, Ring, spare_inputs
from kernelmark.backends.cpu import thread_pools
from kernelmark.backends.loops import NativeEntry
from kernelmark.backends.python_loop import PythonEntry, PythonLoop
from kernelmark.backends.registry import BACKENDS
from kernelmark.backends.timer import Sample, Timer
from kernelmark.model.case import OperationSpec
from kernelmark.model.checkout import Checkout
from kernelmark.model.errors import Mismatch
from kernelmark.model.kernel import Native, UserFunction
from kernelmark.model.signature import Signature
from kernelmark.ops.reference import describing
from kernelmark.report.explanation import Explanation
from kernelmark.system import machine, math_libraries
from kernelmark.verify import guards
from kernelmark.worker import file_versions, jit, loading, redirect, user_code
from kernelmark.worker.serving import Server

# Other processes have run since its last turn, so a branch predictor must learn the data again.
_LEARNING_SECONDS, _MOST_REPEATS = 2e-3, 50


@dataclass(frozen=True)
class Isolation:
    """What sets a user's kernel's process apart."""

    threads: int
    variables: Mapping[str, str]
    checkout: Checkout | None = None  # For a kernel as it was at some commit.
    owner: Hashable = None  # The kernel's `place`.


class Called(NamedTuple):
    sample: Sample
    note: str | None
    is_on_host: bool
    returned_input: str | None
    bytes_read: int
    snapshot: list[bytes]


class KernelServer(Server):
    def __init__(self, backend: str, device: int | None, isolation: Isolation | None) -> None:
        self._backend_name, self._device, self._isolation = backend, device, isolation
        self._timers: dict[int, Timer] = {}
        self._used: dict[int, Buffers] = {}  # The buffers as each timer uses them.
        self._last_results: dict[int, object] = {}
        self._spares: list[Buffers] = []
        self._has_run = False

    @functools.cached_property
    def _backend(self) -> Backend:
        backend = BACKENDS[self._backend_name].on_device(self._device)
        if isolation := self._isolation:
            os.environ.update(isolation.variables)
            backend.confine(isolation.threads)
            if isolation.checkout:
                redirect.install(isolation.checkout)
        return backend

    def is_usable(self) -> bool:
        return "_backend" not in vars(self) or self._backend.is_healthy()

    def inventory(self) -> Inventory:
        return self._backend.inventory

    def device_names(self) -> tuple[str, ...]:
        return BACKENDS[self._backend_name].device_names()

    def hazards(self) -> list[str]:
        return self._backend.hazards()

    def arithmetic_loops(self) -> list[Loop]:
        return self._backend.arithmetic_loops()

    def math_libraries(self) -> dict[str, list[str]]:
        return math_libraries.loaded()

    def attach(self, op: OperationSpec, ring: Ring, handles: Mapping[str, Any]) -> None:
        self._op, self._buffers = op, Buffers(op.signature, ring, self._backend, handles)
        self._limit_buffers: Buffers | None = None

    def detach(self) -> None:
        self._timers.clear()
        self._used.clear()
        for name in ("_buffers", "_limit_buffers"):
            vars(self).pop(name, None)
        # What a compiled peer holds of the arrays may lie in a cycle.
        gc.collect(1)
        self._backend.release_memory()

    def use_new_data(self, inputs_fingerprint: object) -> None:
        """The judge has filled the buffers."""
        self._inputs_fingerprint = inputs_fingerprint
        self._buffers.upload()
        for timer in self._timers.values():
            timer.use_new_data()

    def show_data(self) -> None:
        """Lets the judge see what the kernels have written."""
        self._backend.wait()
        self._buffers.download()

    def import_library(self, arrays: str) -> None:
        interop.import_library(arrays)

    def load(self, key: int, code: loading.Loadable, threads: int, in_place: str | None) -> None:
        backend, signature = self._backend, self._op.signature
        entry = loading.load(code, self._op, backend)
        signature = signature.overwriting(in_place) if in_place else signature
        self._used[key] = self._buffers.as_used(signature)
        self._timers[key] = backend.timer(entry, self._used[key], threads)
        if self._isolation:
            file_versions.check_libraries()

    def precompile(self, code: UserFunction, op: OperationSpec, threads: int, seed: int) -> None:
        """Loads a kernel and calls it on zeros, beside other processes that do the same."""
        backend = self._backend
        os.sched_setaffinity(0, machine.cpus())
        thread_pools.resize(threads)  # What torch.compile builds depends on this.
        entry = loading.load(code, op, backend)
        if not (isinstance(entry, PythonEntry) and jit.compiles_when_called(code)):
            return
        signature = op.signature
        if op.definition and not op.is_verified:
            with machine.within_free_memory() if backend.is_judged_on_host else nullcontext():
                reference = describing.load_reference(
                    op.definition, op.params, seed, user_code.resolve
                )
            size = sum(array.tensor.nbytes for array in reference.arguments.arrays.values())
            # Each of the processes would need several times that.
            if 8 * size * machine.max_threads() > backend.inventory.memory_bytes:
                return
            signature = describing.describe(reference, op.params, backend.compute(seed))
        buffers = Buffers(signature, Ring("hot", 1, 0, backend.alignment), backend)
        for buffer in buffers.inputs.values():
            buffer.arena[...] = 0
        PythonLoop(entry, buffers).run(0, 1)
        backend.wait()

    def unload(self, key: int) -> None:
        for loaded in (self._timers, self._used, self._last_results):
            loaded.pop(key, None)

    def load_arithmetic(self, key: int, kernel: ArithmeticKernel, threads: int) -> None:
        backend = self._backend
        self._used[key] = Buffers(Signature(), Ring("hot", 1, 0, backend.alignment), backend)
        entry = kernel.entry(backend.arithmetic_loops(), threads)
        self._timers[key] = backend.timer(entry, self._used[key], threads)

    def load_limit(self, key: int, code: Native, threads: int) -> None:
        backend = self._backend
        if not self._limit_buffers:
            self._limit_buffers = limit_calls.buffers_for(self._buffers)
        sizes = limit_calls.sizes(self._limit_buffers.signature)
        entry = NativeEntry(loading.native_address(code, backend), sizes)
        self._used[key] = self._limit_buffers.as_used(self._limit_buffers.signature)
        self._timers[key] = backend.timer(entry, self._used[key], threads)

    def call(self, key: int, poison: int | None) -> Called:
        """One call for the judge to look at; or without `poison`, a plain one to be timed."""
        timer = self._timers[key]
        if poison is not None:
            self._buffers.poison(poison)
        called = self._called(timer, timer.call() if poison is None else timer.replay())
        if self._isolation and not self._has_run:
            # Again after the first call, since a kernel may load its library only then.
            self._has_run = True
            file_versions.check_libraries()
        if self._isolation and poison is not None:
            self._last_results[key] = self._buffers.fingerprint_outputs()
        self._make_room(is_judged_next=True)
        return called

    def _make_room(self, is_judged_next: bool) -> None:
        self._backend.make_room(self._timers.values(), is_judged_next)

    def _called(self, timer: Timer, sample: Sample) -> Called:
        self.show_data()
        snapshot = self._buffers.snapshot_outputs()
        return Called(
            sample, timer.note, timer.is_on_host, timer.returned_input, timer.bytes_read, snapshot
        )

    def call_repeatedly(self, key: int, poison: int, seconds: float) -> Called:
        """Until the time is up, or a result differs from the last one that the judge has seen."""
        timer, buffers, deadline = self._timers[key], self._buffers, _core.now() + seconds
        while True:
            buffers.poison(poison)
            called = self._called(timer, timer.call())
            judged, self._last_results[key] = (
                self._last_results.get(key),
                buffers.fingerprint_outputs(),
            )
            if judged != self._last_results[key] or _core.now() > deadline:
                self._make_room(is_judged_next=True)
                return called

    def call_on_new_data(
        self, key: int, poison: int, spares: Sequence[Mapping[str, Any]]
    ) -> tuple[float, Called]:
        """Gives the seconds of a call on the usual data, and the call on the new data."""
        timer, buffers = self._timers[key], self._buffers
        layout = spare_inputs(buffers.signature, buffers.ring)
        self._spares = self._spares or [Buffers(*layout, self._backend, h) for h in spares]

        def call(source: Buffers, mask: int, byte: int) -> Called:
            buffers.copy_inputs_from(source)
            # Copying from a source that is not cached evicts more, which would count as a gap.
            buffers.cache_inputs()
            timer.use_new_data()
            for output in buffers.outputs.values():
                content = output.bytes(buffers.checked_slot)
                content &= mask
                content |= byte
            return self._called(timer, timer.lone_call())

        usual, new = self._spares
        repeats, deadline = list[float](), _core.now() + _LEARNING_SECONDS
        try:
            while len(repeats) < 2 or (_core.now() < deadline and len(repeats) < _MOST_REPEATS):
                repeats.append(call(usual, 0xFF, 0).sample.seconds)
            return statistics.median_low(repeats[-3:]), call(new, 0, poison)
        finally:
            if self._backend.is_healthy():
                buffers.copy_inputs_from(usual)
                timer.use_new_data()
                self._backend.wait()
                self._make_room(is_judged_next=True)

    def explain(self, key: int, seconds: float) -> Explanation:
        self._timers[key].call()
        return self._timers[key].explain(seconds)

    def take_turn(self, key: int, calls: int, slot: int, is_watched: bool) -> tuple[Sample, int]:
        """Times calls from `slot` on, and also gives the slot for the next turn."""
        used = self._used[key]
        used.next_slot = slot % used.ring.slots
        sample = self._timers[key].measure(calls)
        self._make_room(is_judged_next=False)
        if is_watched:
            self.show_data()
            if damage := guards.find_damage(self._buffers, self._inputs_fingerprint):
                raise Mismatch(f"{damage} while it was being timed")
        return sample, used.next_slot if used.ring.slots > 1 else slot

"""Kernels on the host, timed by the wall clock on pinned threads."""

from __future__ import annotations

import ctypes
import mmap
import sys
from typing import Any

import numpy as np
import xxhash

from kernelmark import _core
from kernelmark.backends.base import Backend, Inventory, Sample, Timer, lead_in
from kernelmark.backends.buffers import Dataset
from kernelmark.backends.loops import Entry, PythonEntry, bind
from kernelmark.model.formats import Array
from kernelmark.ops.compute import Compute
from kernelmark.system import machine

_HUGE_PAGE = 2 << 20
_HASHED_AT_ONCE = 16 << 20
_LONGEST_WAIT_FOR_IDLE = 0.02


class CpuBackend(Backend):
    default_cache = "hot"
    alignment = 64
    most_slots = sys.maxsize
    hot_bytes = 256 << 10
    shortest_slice = 1e-4
    usual_slice = 1e-3
    usual_bytes_per_second = 1e10

    def __init__(self) -> None:
        self.inventory = self.inventory_without_runtime()
        self._pools = _ThreadPools()
        self._current: CpuTimer | None = None
        self._threads = 0  # Unpinned.

    @classmethod
    def inventory_without_runtime(cls) -> Inventory:
        facts = {
            "model": machine.cpu_model(),
            "instruction_set": _core.INSTRUCTION_SET,
            "compiler": _core.COMPILER,
            "flags": _core.FLAGS,
        }
        memory, cache = machine.available_memory(), machine.last_level_cache_bytes()
        return Inventory(None, facts, _core.KERNELS, memory, cache)

    def compute(self, seed: int) -> Compute:
        return Compute(threads=min(machine.max_threads(), 8), seed=seed)

    def allocate(self, size: int) -> tuple[Array, int]:
        # Huge pages spare the TLB, and keep cache sets from depending on which pages we were given.
        memory = mmap.mmap(-1, size + 2 * _HUGE_PAGE, flags=mmap.MAP_PRIVATE)
        if size >= _HUGE_PAGE // 8 and machine.has_huge_pages():
            memory.madvise(mmap.MADV_HUGEPAGE)
        whole = np.frombuffer(memory, np.uint8)
        array = whole[-_core.address_of(whole) % _HUGE_PAGE :][:size]
        return array, _core.address_of(array)

    def fingerprint(self, data: Array) -> object:
        compute = self.compute(seed=0)
        spans = compute.spans(len(data), _HASHED_AT_ONCE)
        return tuple(compute.map(lambda span: xxhash.xxh3_64_intdigest(data[span]), spans))

    def timer(self, entry: Entry, dataset: Dataset, threads: int) -> Timer:
        return CpuTimer(self, entry, dataset, threads)

    def hand_over(self, timer: CpuTimer) -> bool:
        """Gives the timer its CPUs. Says whether something else has run on them since its turn."""
        if timer is self._current:
            return False
        if timer.arrays:
            self._pools.limit(timer.arrays, timer.threads)
        if (self._threads, timer.threads) != (1, 1):
            _core.pin_threads(machine.cpus()[: timer.threads], timer.threads)
            _core.wait_for_idle_threads(_LONGEST_WAIT_FOR_IDLE)
        self._current, self._threads = timer, timer.threads
        return True

    def step_aside(self) -> None:
        if self._threads > 1:
            _core.wait_for_idle_threads(_LONGEST_WAIT_FOR_IDLE)
        self._current = None

    def rest(self) -> None:
        _core.unpin_threads(machine.cpus())
        self._current, self._threads = None, 0

    def release_memory(self) -> None:
        self.rest()
        self._pools = _ThreadPools()
        # Workers tell malloc to keep what is freed; only glibc has either setting.
        if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
            trim(0)


class _ThreadPools:
    """The pools of Python libraries. Resizing one is slow, so it is done only on a change."""

    def __init__(self) -> None:
        self._sizes = {"numpy": 0, "torch": 0}
        self._controller: Any = None

    def limit(self, arrays: str, threads: int) -> None:
        if self._sizes[arrays] == threads:
            return
        self._sizes[arrays] = threads
        if arrays == "torch":
            sys.modules["torch"].set_num_threads(threads)
            return
        import threadpoolctl

        self._controller = self._controller or threadpoolctl.ThreadpoolController()
        self._controller.limit(limits=threads, user_api="blas")


class CpuTimer(Timer):
    def __init__(self, backend: CpuBackend, entry: Entry, dataset: Dataset, threads: int) -> None:
        self.threads = threads
        self.arrays = entry.arrays if isinstance(entry, PythonEntry) else None
        self._backend, self._dataset = backend, dataset
        self._loop = bind(entry, dataset, threads)
        self._call_seconds = 0.0
        if self.arrays:
            self.note = "includes Python's call"

    def call(self) -> Sample:
        self._backend.hand_over(self)
        self._dataset.refresh()
        sample = self._loop.run(self._dataset.checked_slot, 1)
        self._loop.store_result()
        self._call_seconds = sample.seconds
        return sample

    def measure(self, calls: int) -> Sample:
        if self._backend.hand_over(self) and (untimed := lead_in(calls, self._call_seconds)):
            self._advance(untimed)
        return self._advance(calls)

    def _advance(self, calls: int) -> Sample:
        dataset, parts, left = self._dataset, [], calls
        while left:
            run_length = left
            if dataset.op.in_place:
                if dataset.next_slot == 0:
                    dataset.refresh()
                run_length = min(left, dataset.ring.slots - dataset.next_slot)
            parts.append(self._loop.run(dataset.next_slot, run_length))
            dataset.next_slot = (dataset.next_slot + run_length) % dataset.ring.slots
            left -= run_length
        sample = Sample(calls, sum(p.seconds for p in parts), sum(p.cpu_seconds for p in parts))
        self._call_seconds = sample.seconds / calls
        return sample

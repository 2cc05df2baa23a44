"""Kernels on the host, timed by the wall clock on pinned threads."""

from __future__ import annotations

import contextlib
import ctypes
import functools
import math
import operator
import os
import resource
import sys

import xxhash

from kernelmark import _core
from kernelmark.backends.arithmetic import Loop
from kernelmark.backends.base import Backend, Inventory
from kernelmark.backends.buffers import Buffers
from kernelmark.backends.cpu import counting, thread_pools
from kernelmark.backends.loops import Entry, bind
from kernelmark.backends.memory import Block
from kernelmark.backends.python_loop import PythonEntry
from kernelmark.backends.timer import Sample, Timer, lead_in
from kernelmark.model.formats import Array
from kernelmark.ops.compute import Compute
from kernelmark.report.explanation import Explanation
from kernelmark.system import machine

_HASHED_AT_ONCE = 16 << 20
_LONGEST_WAIT_FOR_IDLE = 0.02
_UNDISTURBED = 0.995
_FEW_FAULTS, _MOST_RETRIES = 4, 3


class CpuBackend(Backend):
    default_cache = "hot"
    alignment = 64
    most_slots = sys.maxsize
    hot_bytes = 256 << 10
    shortest_slice = 1e-4
    usual_slice = 1e-3
    usual_bytes_per_second = 1e10
    call_seconds = 1e-8
    python_call_seconds = 1e-6
    product_libraries = ("numpy", "torch")

    def __init__(self) -> None:
        self._current: CpuTimer | None = None
        self._threads = 0  # Unpinned.

    @functools.cached_property
    def inventory(self) -> Inventory:  # type: ignore[override]
        return self.inventory_without_runtime()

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

    def allocate(self, size: int) -> Block:
        array, segment = _core.create_shared_memory(size)
        return Block(array, _core.address_of(array), segment)

    def attach(self, handle: int, size: int) -> Block:
        array = _core.attach_shared_memory(handle, size)
        return Block(array, _core.address_of(array), handle)

    def fingerprint(self, data: Array) -> object:
        compute = self.compute(seed=0)
        spans = compute.spans(len(data), _HASHED_AT_ONCE)
        return tuple(compute.map(lambda span: xxhash.xxh3_64_intdigest(data[span]), spans))

    def bring_into_cache(self, data: Array) -> None:
        # One pass is not enough, since a cache favours the lines that have been hit before.
        for _ in range(3 * (len(data) <= self.inventory.cache_bytes)):
            data.max(initial=0)

    def timer(self, entry: Entry, buffers: Buffers, threads: int) -> Timer:
        return CpuTimer(self, entry, buffers, threads)

    def arithmetic_loops(self) -> list[Loop]:
        return list(map(Loop._make, _core.ARITHMETIC_LOOPS))

    def confine(self, threads: int) -> None:
        os.sched_setaffinity(0, machine.cpus()[:threads])
        thread_pools.size_future_pools(threads)

    def hand_over(self, timer: CpuTimer) -> None:
        """Gives the timer its CPUs. Between turns the process sleeps, and may wake on any CPU."""
        if timer.is_python:
            thread_pools.resize(timer.threads)
        if (self._threads, timer.threads) != (1, 1):
            _core.pin_threads(machine.cpus()[: timer.threads], timer.threads)
            # Other processes are paused, but the pool of another kernel in this one may spin on.
            if self._current not in (None, timer):
                _core.wait_for_idle_threads(_LONGEST_WAIT_FOR_IDLE)
        self._current, self._threads = timer, timer.threads

    def wait(self) -> None:
        """A kernel has finished when it returns."""

    def release_memory(self) -> None:
        self._current = None
        # Workers tell malloc to keep what is freed; only glibc has either setting.
        if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
            trim(0)


def _usage() -> tuple[int, int, int]:
    """Counts of page faults, of sleeps, and of times that the CPU was taken away."""
    usage = resource.getrusage(resource.RUSAGE_SELF)
    return usage.ru_minflt, usage.ru_nvcsw, usage.ru_nivcsw


class CpuTimer(Timer):
    def __init__(self, backend: CpuBackend, entry: Entry, buffers: Buffers, threads: int) -> None:
        self.threads = threads
        self.is_python = isinstance(entry, PythonEntry)
        self._backend, self._buffers = backend, buffers
        self._loop = bind(entry, buffers, threads)
        self._call_seconds, self._retries = 0.0, _MOST_RETRIES
        if self.is_python:
            self.note = "includes Python's call"

    def call(self) -> Sample:
        self._backend.hand_over(self)
        self._buffers.refresh()
        sample = self._loop.run(self._buffers.checked_slot, 1)
        self.returned_input, self.bytes_read = self._loop.store_result(), self._loop.bytes_read
        self._call_seconds = sample.seconds
        return sample

    def use_new_data(self) -> None:
        self._loop.forget_setup()

    def measure(self, calls: int) -> Sample:
        self._backend.hand_over(self)
        if self._buffers.signature.overwritten:
            self._buffers.next_slot = 0  # Refreshes them all: others have written there since.
        if untimed := lead_in(calls, self._call_seconds):
            self._advance(untimed)
        while True:
            before, sample = _usage(), self._advance(calls)
            faults, sleeps, preemptions = map(operator.sub, _usage(), before)
            # The CPU time of a kernel that sleeps says nothing of how long it was kept waiting.
            if preemptions and not sleeps and sample.cpu_seconds < _UNDISTURBED * sample.seconds:
                sample = sample._replace(running_share=sample.cpu_seconds / sample.seconds)
            # The heap is still growing to the size that the kernel's temporaries need.
            if faults < _FEW_FAULTS or not (self._retries and self.is_python):
                return sample
            self._retries -= 1

    def explain(self, seconds: float) -> Explanation:
        buffers, calls = self._buffers, 1
        # These also bind every slot, and fill the kernel's own caches and pools.
        self.measure(buffers.ring.slots)
        if not buffers.signature.overwritten:
            calls = math.ceil(min(seconds / 4, 0.02) / max(self._call_seconds, 1e-9))
        with contextlib.ExitStack() as stack:
            counts, runs, deadline = counting.Counts(stack), 0, _core.now() + seconds
            while not runs or _core.now() < deadline:
                buffers.refresh()
                counts.add(
                    functools.partial(self._loop.run, runs * calls % buffers.ring.slots, calls)
                )
                runs += 1
        return counts.for_each_of(runs * calls)

    def _advance(self, calls: int) -> Sample:
        buffers, parts, left = self._buffers, [], calls
        while left:
            run_length = left
            if buffers.signature.overwritten:
                if buffers.next_slot == 0:
                    buffers.refresh()
                run_length = min(left, buffers.ring.slots - buffers.next_slot)
            parts.append(self._loop.run(buffers.next_slot, run_length))
            buffers.next_slot = (buffers.next_slot + run_length) % buffers.ring.slots
            left -= run_length
        sample = Sample(calls, sum(p.seconds for p in parts), sum(p.cpu_seconds for p in parts))
        self._call_seconds = sample.seconds / calls
        return sample

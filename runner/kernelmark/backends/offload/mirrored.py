"""Back ends whose memory no array library can see. Data is made and judged in a host mirror."""

from __future__ import annotations

import sys
import time
from abc import abstractmethod
from collections.abc import Callable, Mapping
from typing import NamedTuple

from kernelmark import _core
from kernelmark.backends.base import Backend, Inventory
from kernelmark.backends.buffers import Buffers
from kernelmark.backends.cpu.backend import CpuBackend
from kernelmark.backends.loops import Entry, NativeEntry
from kernelmark.backends.memory import Block
from kernelmark.backends.timer import Sample, Timer, lead_in
from kernelmark.model.formats import Array
from kernelmark.ops.compute import Compute

# Takes the first slot and a number of calls, and returns a function that queues them.
Launcher = Callable[[int, int], Callable[[], object]]

# Runtimes may give a lower level as the cache: NVIDIA's OpenCL gives L1. Too small is not cold.
_LEAST_GPU_CACHE_BYTES = 128 << 20


class DeviceTraits(NamedTuple):
    is_cpu: bool
    memory_bytes: int  # Zero if unknown, as is the next.
    cache_bytes: int


class _Mirror(NamedTuple):
    array: Array
    host_address: int
    device_address: int


class MirroredBackend(Backend):
    default_cache = "cold"
    alignment = 128
    most_slots = sys.maxsize
    hot_bytes = CpuBackend.hot_bytes
    # Long against the wait for the queue, which each sample includes once.
    shortest_slice = 1e-3
    usual_slice = 5e-3
    usual_bytes_per_second = 2e9

    def __init__(
        self,
        traits: DeviceTraits,
        facts: dict[str, str],
        natives: Mapping[tuple[str, str], int | str],
    ) -> None:
        self._host = CpuBackend()
        self._mirrors: list[_Mirror] = []
        self._is_cpu = traits.is_cpu
        host = self._host.inventory
        # On a CPU, the device's copy and the mirror come out of the same memory.
        room = host.memory_bytes // 2 if traits.is_cpu else host.memory_bytes
        memory = min(room, traits.memory_bytes or room)
        if traits.is_cpu:
            self.inventory = Inventory(None, facts, natives, memory, host.cache_bytes, "hot")
        else:
            cache = max(traits.cache_bytes, _LEAST_GPU_CACHE_BYTES)
            self.inventory = Inventory(None, facts, natives, memory, cache)

    @classmethod
    def environment(cls, device: int | None) -> dict[str, str]:
        """The device is chosen by its index, and needs no variable."""
        return {}

    @abstractmethod
    def allocate_on_device(self, size: int) -> int:
        """Raises Unavailable if the device has no room."""

    @abstractmethod
    def free_on_device(self, address: int) -> None: ...

    @abstractmethod
    def copy_to_device(self, address: int, data: Array) -> None:
        """Waits for the copy, as does the next."""

    @abstractmethod
    def copy_from_device(self, address: int, data: Array) -> None: ...

    @abstractmethod
    def launcher(self, entry: NativeEntry, buffers: Buffers) -> Launcher:
        """Raises Unavailable if the device does not support the kernel."""

    def compute(self, seed: int) -> Compute:
        return self._host.compute(seed)

    def fingerprint(self, data: Array) -> object:
        return self._host.fingerprint(data)

    def _mirror(self, block: Block) -> Block:
        address = self.allocate_on_device(len(block.array))
        self._mirrors.append(_Mirror(block.array, block.address, address))
        return block._replace(address=address)

    def allocate(self, size: int) -> Block:
        return self._mirror(self._host.allocate(size))

    def attach(self, handle: int, size: int) -> Block:
        return self._mirror(self._host.attach(handle, size))

    def _device_address(self, data: Array) -> int:
        start = _core.address_of(data)
        for mirror in self._mirrors:
            if 0 <= (offset := start - mirror.host_address) <= mirror.array.nbytes - data.nbytes:
                return mirror.device_address + offset
        raise ValueError("the array is no contiguous part of a mirror")

    def upload(self, data: Array) -> None:
        if data.nbytes:
            self.copy_to_device(self._device_address(data), data)

    def download(self, data: Array) -> None:
        if data.nbytes:
            self.copy_from_device(self._device_address(data), data)

    def timer(self, entry: Entry, buffers: Buffers, threads: int) -> Timer:
        assert isinstance(entry, NativeEntry), "Python kernels take no arrays of this back end"
        timer = QueueTimer(self.launcher(entry, buffers), self.wait, buffers)
        timer.note = "includes the launch" + "; uses every CPU" * self._is_cpu
        return timer

    def release_memory(self) -> None:
        while self._mirrors:
            self.free_on_device(self._mirrors.pop().device_address)
        self._host.release_memory()


class QueueTimer(Timer):
    """The host's clock, from the first launch until the device has finished the last."""

    def __init__(self, launcher: Launcher, wait: Callable[[], None], buffers: Buffers) -> None:
        self._launcher, self._wait, self._buffers = launcher, wait, buffers
        self._call_seconds = 0.0

    def _time(self, slot: int, calls: int) -> Sample:
        launch = self._launcher(slot, calls)
        cpu_start, start = time.thread_time(), time.perf_counter()
        launch()
        self._wait()
        sample = Sample(calls, time.perf_counter() - start, time.thread_time() - cpu_start)
        self._call_seconds = sample.seconds / calls
        return sample

    def _advance(self, calls: int) -> Sample:
        buffers, slot = self._buffers, self._buffers.next_slot
        buffers.next_slot = (slot + calls) % buffers.ring.slots
        return self._time(slot, calls)

    def call(self) -> Sample:
        return self._time(self._buffers.checked_slot, 1)

    def measure(self, calls: int) -> Sample:
        if untimed := lead_in(calls, self._call_seconds):
            self._advance(untimed)
        return self._advance(calls)

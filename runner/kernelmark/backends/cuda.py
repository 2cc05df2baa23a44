"""Kernels on an NVIDIA GPU, with arrays from CuPy, timed by graph replay."""

from __future__ import annotations

import contextlib
import functools
import importlib
import importlib.util
import math
import sys
import time
from collections.abc import Iterator
from typing import Any

import numpy as np

from kernelmark import _core
from kernelmark.backends.base import Backend, Inventory, Sample, Timer, Unavailable
from kernelmark.backends.dataset import COLD_CACHE_MULTIPLE, Dataset
from kernelmark.backends.loops import Entry, PythonEntry, PythonLoop, bind
from kernelmark.formats import Array
from kernelmark.ops.compute import Compute

_MODULE = "kernelmark._cuda"
_MOST_CALLS_IN_A_GRAPH = 2048


class CudaBackend(Backend):
    default_cache = "cold"
    alignment = 256
    most_slots = _MOST_CALLS_IN_A_GRAPH
    shortest_slice = 2e-3
    usual_slice = 2e-3
    usual_bytes_per_second = 1e11

    def __init__(self) -> None:
        self.module = importlib.import_module(_MODULE)
        try:
            device = self.module.describe_device()
        except RuntimeError as error:
            raise Unavailable(
                f"no usable GPU ({error}); run on a host with an NVIDIA GPU and driver"
            ) from None
        try:
            import cupy
        except ImportError:
            extra = f"cuda{device['runtime_version'] // 1000}"
            raise Unavailable(
                f'CuPy is missing or broken; pip install ".[{extra}]" in the source folder'
            ) from None
        self.cupy = cupy
        facts = {
            "model": device["name"],
            "runtime": _version(device["runtime_version"]),
            "driver": _version(device["driver_version"]),
            "cupy": cupy.__version__,
            "compiler": self.module.COMPILER,
            "flags": self.module.FLAGS,
        }
        self.inventory = Inventory(
            None, facts, self.module.KERNELS, device["free_bytes"], device["cache_bytes"]
        )

    @classmethod
    def inventory_without_runtime(cls) -> Inventory | None:
        if importlib.util.find_spec(_MODULE) is None:
            return Inventory("built without CUDA; put nvcc on the PATH and install again")
        return None

    def compute(self, seed: int) -> Compute:
        return Compute(self.cupy, chunk=1 << 23, seed=seed, cache_bytes=2 << 30)

    def allocate(self, size: int) -> tuple[Array, int]:
        array = self.cupy.empty(size, np.uint8)
        return array, array.data.ptr

    def fingerprint(self, data: Array) -> object:
        words, odd, total = data.view(np.uint64), np.uint64(0x9E3779B97F4A7C15), 0
        for span in self.compute(seed=0).spans(len(words)):
            mixed = words[span] + self.cupy.arange(span.start, span.stop, dtype=np.uint64) * odd
            for _ in range(2):
                mixed = (mixed ^ mixed >> np.uint64(32)) * odd
            total = total + (mixed ^ mixed >> np.uint64(32)).sum()
        return int(total)

    def timer(self, entry: Entry, dataset: Dataset, threads: int) -> Timer:
        return GraphTimer(self, entry, dataset)

    @functools.cached_property
    def _bystander(self) -> Array:
        """Bytes to sweep the cache with, followed by a word for the limit kernel's scratch."""
        return self.cupy.zeros(COLD_CACHE_MULTIPLE * self.inventory.cache_bytes + 16, np.uint8)

    def evict_cache(self, stream: int) -> None:
        start, size = self._bystander.data.ptr, len(self._bystander) - 16
        sweep, device = self.module.KERNELS["read_limit", "256x4"], self._bystander.device.id
        self.module.call(sweep, (start,), (), (size,), (), device, stream, start + size)

    def rest(self) -> None:
        self.module.synchronize()

    def release_memory(self) -> None:
        self.cupy.get_default_memory_pool().free_all_blocks()
        if torch := sys.modules.get("torch"):
            torch.cuda.empty_cache()

    def is_healthy(self) -> bool:
        # After an illegal access, every call in the process fails.
        try:
            self.module.synchronize()
        except RuntimeError:
            return False
        return True


def _version(number: int) -> str:
    return f"{number // 1000}.{number % 1000 // 10}"


class GraphTimer(Timer):
    def __init__(self, backend: CudaBackend, entry: Entry, dataset: Dataset) -> None:
        self._backend, self._dataset = backend, dataset
        self._uses_torch = isinstance(entry, PythonEntry) and entry.arrays == "torch.cuda"
        # CuPy and torch reuse freed memory only on the stream that freed it. So with a stream of
        # its own, nothing else is given the temporaries that this kernel's graph goes on using.
        self._stream = backend.cupy.cuda.Stream(non_blocking=True)
        self._scratch = backend.cupy.zeros(_core.SCRATCH_BYTES, np.uint8)
        self._loop = bind(entry, dataset, 1, self._stream.ptr, self._scratch.data.ptr)
        self._graph: Any = None
        self._graph_calls = 0
        self._can_capture = True

    @contextlib.contextmanager
    def _on_own_stream(self) -> Iterator[None]:
        with contextlib.ExitStack() as stack:
            stack.enter_context(self._stream)
            if self._uses_torch:
                cuda = sys.modules["torch"].cuda
                stack.enter_context(cuda.stream(cuda.ExternalStream(self._stream.ptr)))
            yield

    def _time_on_host(self, slot: int, calls: int) -> Sample:
        self._prepare_arguments(slot, calls)
        self._backend.rest()
        with self._on_own_stream():
            sample = self._loop.run(slot, calls)
            start = time.perf_counter()
            self._backend.rest()
            return sample._replace(seconds=sample.seconds + time.perf_counter() - start)

    def _prepare_arguments(self, slot: int, calls: int) -> None:
        """Handing an array to torch may synchronise, which a capture forbids."""
        if isinstance(self._loop, PythonLoop):
            slots = self._dataset.ring.slots
            for step in range(min(calls, slots)):
                self._loop.arguments((slot + step) % slots)

    def call(self) -> Sample:
        sample = self._time_on_host(self._dataset.checked_slot, 1)
        self._loop.store_result()
        return sample

    def _capture(self, calls: int) -> None:
        slot = self._dataset.checked_slot
        self._prepare_arguments(slot, calls)
        self._backend.rest()
        try:
            with self._on_own_stream():
                self._graph = self._backend.module.Graph(
                    self._stream.ptr, lambda: self._loop.run(slot, calls)
                )
        except Exception:
            # A fault that is not the capture's will come up again when it is timed on the host.
            self._graph = None
        self._graph_calls = calls
        if self._graph is None or self._graph.nodes < calls:
            self._graph, self._can_capture = None, False
            self.note = "timed on the host: it synchronises, or uses another stream"

    def measure(self, calls: int) -> Sample:
        ring = self._dataset.ring
        calls = min(calls, _MOST_CALLS_IN_A_GRAPH)
        if calls >= ring.slots / 2:
            calls = math.ceil(calls / ring.slots) * ring.slots
        if self._can_capture and calls != self._graph_calls:
            self._capture(calls)
        # Work already in the queue hides the host's delay, and leaves dirty lines to write back.
        if self._graph:
            self._graph.enqueue()
        if calls < ring.slots_to_evict:
            self._backend.evict_cache(self._stream.ptr)
        if not self._graph:
            return self._time_on_host(self._dataset.checked_slot, calls)
        seconds = self._graph.time()
        return Sample(calls, seconds, seconds)

    def replay(self) -> Sample:
        if not self._graph:
            return self.call()
        if self._dataset.op.returns_number and isinstance(self._loop, PythonLoop):
            self._loop.result[...] = math.nan  # type: ignore[index]
        self._backend.rest()
        seconds = self._graph.time()
        self._loop.store_result()
        return Sample(self._graph_calls, seconds, seconds)

"""Kernels on an NVIDIA GPU, with arrays from CuPy, timed by graph replay."""

from __future__ import annotations

import functools
import importlib
import importlib.util
import sys
from typing import Any

import numpy as np

from kernelmark.backends.base import Backend, Inventory, Timer, Unavailable
from kernelmark.backends.buffers import COLD_CACHE_MULTIPLE, Dataset
from kernelmark.backends.gpu.graph_timer import MOST_CALLS, GraphTimer
from kernelmark.backends.gpu.health import GpuHealth
from kernelmark.backends.loops import Entry
from kernelmark.model.formats import Array
from kernelmark.ops.compute import Compute


class CudaBackend(Backend):
    module_name = "kernelmark._cuda"
    not_built = "built without CUDA; put nvcc on the PATH and install again"
    maker = "NVIDIA"
    default_cache = "cold"
    alignment = 256
    most_slots = MOST_CALLS
    hot_bytes = 16 << 20
    shortest_slice = 2e-3
    usual_slice = 2e-3
    usual_bytes_per_second = 1e11

    def __init__(self) -> None:
        try:
            self.module = importlib.import_module(self.module_name)
        except ImportError as error:
            raise Unavailable(
                f"its module does not load ({error}); put that library on LD_LIBRARY_PATH"
            ) from None
        device = self._describe_device()
        remedy = self._cupy_remedy(device["runtime_version"])
        try:
            import cupy
        except ImportError:
            raise Unavailable(f"CuPy is missing or broken; {remedy}") from None
        if cupy.cuda.runtime.is_hip != (self.maker == "AMD"):
            raise Unavailable(f"this CuPy is not for {self.maker} GPUs; uninstall it, and {remedy}")
        self.cupy = cupy
        facts = {
            "model": device["name"],
            "runtime": self._show_version(device["runtime_version"]),
            "driver": self._show_version(device["driver_version"]),
            "cupy": cupy.__version__,
            "compiler": self.module.COMPILER,
            "flags": self.module.FLAGS,
        }
        self.inventory = Inventory(
            None, facts, self.module.KERNELS, device["free_bytes"], device["cache_bytes"]
        )

    def _describe_device(self) -> dict[str, Any]:
        try:
            return dict(self.module.describe_device())
        except RuntimeError as error:
            raise Unavailable(
                f"no usable GPU ({error}); run on a host with an {self.maker} GPU and driver"
            ) from None

    def _cupy_remedy(self, runtime_version: int) -> str:
        return f'pip install ".[cuda{runtime_version // 1000}]" in the source folder'

    def _show_version(self, number: int) -> str:
        return f"{number // 1000}.{number % 1000 // 10}"

    @classmethod
    def inventory_without_runtime(cls) -> Inventory | None:
        if importlib.util.find_spec(cls.module_name) is None:
            return Inventory(cls.not_built)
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

    @functools.cached_property
    def _health(self) -> GpuHealth:
        word = self.cupy.zeros(1, np.int32)

        def ping() -> None:
            word.fill(0)
            self.rest()

        return GpuHealth(ping, word.device.pci_bus_id)

    def hazards(self) -> list[str]:
        return self._health.hazards()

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

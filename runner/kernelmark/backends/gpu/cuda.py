"""Kernels on an NVIDIA GPU, with arrays from CuPy, timed by graph replay."""

from __future__ import annotations

import functools
import importlib
import importlib.util
import sys
from collections.abc import Iterable
from typing import Any

import numpy as np

from kernelmark.backends.arithmetic import Loop
from kernelmark.backends.base import Backend, Inventory
from kernelmark.backends.buffers import COLD_CACHE_MULTIPLE, Buffers
from kernelmark.backends.gpu.fingerprint import fingerprint
from kernelmark.backends.gpu.graph_timer import MOST_CALLS, GraphTimer
from kernelmark.backends.gpu.health import GpuHealth
from kernelmark.backends.loops import Entry
from kernelmark.backends.memory import Block
from kernelmark.backends.timer import Timer
from kernelmark.model import dtypes
from kernelmark.model.errors import Unavailable
from kernelmark.model.formats import Array
from kernelmark.ops import libraries
from kernelmark.ops.compute import Compute
from kernelmark.system.installed import GPU_NOT_BUILT

_PAGE_BYTES = 2 << 20


class CudaBackend(Backend):
    name = "cuda"
    maker = "NVIDIA"
    default_cache = "cold"
    alignment = 256
    most_slots = MOST_CALLS
    hot_bytes = 16 << 20
    shortest_slice = 2e-3
    usual_slice = 2e-3
    usual_bytes_per_second = 1e11
    is_judged_on_host = False
    libraries = ("cupy",)
    process_bytes = 768 << 20  # A context, and the bytes that sweep the cache.
    call_seconds = 3e-6
    product_libraries = ("torch.cuda", "cupy")

    def __init__(self) -> None:
        try:
            self.module = importlib.import_module(f"kernelmark._{self.name}")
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
        self.cupy = self.xp = cupy
        self._attached: list[int] = []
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
        if importlib.util.find_spec(f"kernelmark._{cls.name}") is None:
            return Inventory(GPU_NOT_BUILT[cls.name])
        return None

    def compute(self, seed: int) -> Compute:
        return Compute(self.cupy, chunk=1 << 23, seed=seed, cache_bytes=2 << 30)

    def _block(self, memory: Any, size: int, handle: bytes) -> Block:
        array = self.cupy.ndarray(size, np.uint8, self.cupy.cuda.MemoryPointer(memory, 0))
        return Block(array, memory.ptr, handle)

    def allocate(self, size: int) -> Block:
        try:
            # Not from CuPy's pool, and in whole pages: a handle stands for a whole allocation.
            memory = self.cupy.cuda.Memory(-(-size // _PAGE_BYTES) * _PAGE_BYTES)
        except self.cupy.cuda.runtime.CUDARuntimeError as error:
            raise MemoryError(str(error)) from None
        return self._block(memory, size, self.cupy.cuda.runtime.ipcGetMemHandle(memory.ptr))

    def attach(self, handle: bytes, size: int) -> Block:
        self._attached.append(address := self.cupy.cuda.runtime.ipcOpenMemHandle(handle))
        return self._block(self.cupy.cuda.UnownedMemory(address, size, None), size, handle)

    def has_dtype(self, name: str) -> bool:
        return name == "bfloat16" or dtypes.is_numpys_own(name)

    def fingerprint(self, data: Array) -> object:
        return fingerprint(self.cupy, data)

    def timer(self, entry: Entry, buffers: Buffers, threads: int) -> Timer:
        return GraphTimer(self, entry, buffers)

    def arithmetic_loops(self) -> list[Loop]:
        return list(map(Loop._make, self.module.arithmetic_loops()))

    @functools.cached_property
    def _sweep_buffer(self) -> Array:
        """Bytes to sweep the cache with, followed by a word for the limit kernel's scratch."""
        return self.cupy.zeros(COLD_CACHE_MULTIPLE * self.inventory.cache_bytes + 16, np.uint8)

    def evict_cache(self, stream: int) -> None:
        start, size = self._sweep_buffer.data.ptr, len(self._sweep_buffer) - 16
        sweep, device = self.module.KERNELS["read_limit", "256x4"], self._sweep_buffer.device.id
        self.module.call(sweep, (start,), (), (size,), (), device, stream, start + size)

    @functools.cached_property
    def _health(self) -> GpuHealth:
        word = self.cupy.zeros(1, np.int32)

        def ping() -> None:
            word.fill(0)
            self.wait()

        return GpuHealth(ping, word.device.pci_bus_id)

    def hazards(self) -> list[str]:
        return self._health.hazards()

    def wait(self) -> None:
        self.module.synchronize()

    def make_room(self, timers: Iterable[Timer], is_judged_next: bool) -> None:
        torch = sys.modules.get("torch")
        if not torch or (held := torch.cuda.memory_reserved()) < libraries.MUCH_BYTES:
            return
        free, total = self.cupy.cuda.runtime.memGetInfo()
        # The next kernel is likely to need as much as this one, and the judge several times that.
        if free < (total // 2 if is_judged_next else 3 * held // 2):
            for timer in timers:
                timer.drop_results()
            torch.cuda.empty_cache()

    def release_memory(self) -> None:
        while self._attached:
            self.cupy.cuda.runtime.ipcCloseMemHandle(self._attached.pop())
        self.cupy.get_default_memory_pool().free_all_blocks()
        if torch := sys.modules.get("torch"):
            torch.cuda.empty_cache()

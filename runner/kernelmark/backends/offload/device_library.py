"""The SYCL and OpenMP target back ends: shared libraries behind cpp/runtime/device_library.cpp."""

from __future__ import annotations

import ctypes
import functools
from ctypes import c_char_p, c_size_t, c_void_p
from typing import ClassVar

from kernelmark import _core
from kernelmark.backends.base import Inventory
from kernelmark.backends.buffers import Buffers
from kernelmark.backends.loops import NativeEntry, NativeLoop
from kernelmark.backends.offload.mirrored import DeviceTraits, Launcher, MirroredBackend
from kernelmark.model.errors import Unavailable
from kernelmark.model.formats import Array
from kernelmark.system import installed

_Report = ctypes.CFUNCTYPE(None, c_char_p, c_char_p, c_char_p)
_REHEARSAL = 0  # As a call's number of threads.


class _Library:
    def __init__(self, backend: str) -> None:
        try:
            self._symbols = ctypes.CDLL(str(installed.device_library(backend)))
        except OSError as error:
            raise Unavailable(
                f"the {backend} runtime fails to load ({error}); install it, or build again"
            ) from None

    def call(self, name: str, *arguments: object) -> None:
        function = getattr(self._symbols, f"km_{name}")
        function.restype = c_char_p
        if message := function(*arguments):
            raise RuntimeError(message.decode(errors="replace"))

    def records(self, name: str, *arguments: object) -> list[list[str]]:
        records: list[list[str]] = []
        report = _Report(lambda *texts: records.append([text.decode() for text in texts]))
        try:
            self.call(name, *arguments, report)
        except RuntimeError as error:
            raise Unavailable(str(error)) from None
        return records

    def device_names(self) -> tuple[str, ...]:
        return tuple(name for name, *_ in self.records("list_devices"))


class LibraryBackend(MirroredBackend):
    name: ClassVar[str]
    not_built: ClassVar[str]

    def __init__(self, index: int) -> None:
        self._library = library = _Library(self.name)
        facts = {key: value for key, value, _ in library.records("select_device", index)}
        is_cpu, memory, cache = (int(facts.pop(key)) for key in DeviceTraits._fields)
        natives = {
            (op, variant): int(found) if found.isdigit() else found
            for op, variant, found in library.records("list_kernels")
        }
        super().__init__(DeviceTraits(bool(is_cpu), memory, cache), facts, natives)
        self._allocations: dict[int, c_void_p] = {}
        self._scratch = self.allocate_on_device(self.alignment)  # For the limit kernel's sink.

    @classmethod
    def inventory_without_runtime(cls) -> Inventory | None:
        return None if installed.device_library(cls.name).exists() else Inventory(cls.not_built)

    @classmethod
    def device_names(cls) -> tuple[str, ...]:
        try:
            return _Library(cls.name).device_names()
        except Unavailable:
            return ()

    @classmethod
    def on_device(cls, device: int | None) -> LibraryBackend:
        return cls(device or 0)

    def allocate_on_device(self, size: int) -> int:
        start = c_void_p()
        # omp_target_alloc promises no alignment.
        self._library.call("allocate", ctypes.byref(start), c_size_t(size + self.alignment))
        if not start.value:
            raise Unavailable(f"the device has no room for a buffer of {size:,} bytes")
        address = start.value + -start.value % self.alignment
        self._allocations[address] = start
        return address

    def free_on_device(self, address: int) -> None:
        self._library.call("release", self._allocations.pop(address))

    def copy_to_device(self, address: int, data: Array) -> None:
        host = c_void_p(_core.address_of(data))
        self._library.call("copy_in", c_void_p(address), host, c_size_t(data.nbytes))

    def copy_from_device(self, address: int, data: Array) -> None:
        host = c_void_p(_core.address_of(data))
        self._library.call("copy_out", host, c_void_p(address), c_size_t(data.nbytes))

    def wait(self) -> None:
        self._library.call("wait")

    def launcher(self, entry: NativeEntry, buffers: Buffers) -> Launcher:
        try:
            NativeLoop(entry, buffers, _REHEARSAL, 0, self._scratch).run(0, 1)
        except RuntimeError as error:
            raise Unavailable(str(error)) from None
        loop = NativeLoop(entry, buffers, 1, 0, self._scratch)
        return lambda slot, calls: functools.partial(loop.run, slot, calls)


class SyclBackend(LibraryBackend):
    name = "sycl"
    not_built = (
        "built without SYCL; run `scripts/toolchains sycl` in the source folder, or install again "
        "with KERNELMARK_SYCL_CXX=icpx"
    )


class OmpBackend(LibraryBackend):
    name = "omp"
    not_built = (
        "built without OpenMP target; run `scripts/toolchains omp` in the source folder, or "
        'install again with KERNELMARK_OMP_CXX="g++ -foffload=nvptx-none"'
    )

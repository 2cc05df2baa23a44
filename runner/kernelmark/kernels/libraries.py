"""The little that must be known of each array library. Small calls spend their time here."""

import functools
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np

from kernelmark import _core
from kernelmark.model.dtypes import DType, dtype_named
from kernelmark.model.formats import Array

HOST = -1

# What a kernel needs of an array: its address (0 unless contiguous), dtype, shape and device.
Facts = tuple[int, Any, tuple[int, ...], int]
_EMPTY_ADDRESS = 64  # Never read; libraries give 0 for an empty array.


class Library(ABC):
    name: str
    xp: Any
    gpu_backend = "cuda"  # Or hip, for a library that was built for ROCm.

    @abstractmethod
    def inspect(self, array: Array) -> Facts: ...

    @abstractmethod
    def compact(self, array: Array) -> Array:
        """A contiguous copy."""

    @abstractmethod
    def empty(self, shape: tuple[int, ...], dtype: DType, device: int) -> Array: ...

    @abstractmethod
    def stream(self, device: int) -> int: ...

    @abstractmethod
    def is_writable(self, array: Array) -> bool: ...

    def inspect_twins(self, x: Array, out: Array) -> tuple[int, int, Any, int] | None:
        """Both addresses, the dtype and the device, if the two are alike and `out` writable."""
        source, dtype, shape, device = self.inspect(x)
        target, *others = self.inspect(out)
        if source and target and others == [dtype, shape, device] and self.is_writable(out):
            return source, target, dtype, device
        return None

    def empty_like(self, array: Array) -> Array:
        return self.xp.empty_like(array)

    def view(self, array: Array, dtype: DType) -> Array:
        return array.view(dtype)


class NumpyLibrary(Library):
    name = "NumPy"
    xp = np

    def inspect(self, array: Array) -> Facts:
        return _core.address_of(array), array.dtype, array.shape, HOST

    def compact(self, array: Array) -> Array:
        return np.array(array, order="C")

    def empty(self, shape: tuple[int, ...], dtype: DType, device: int) -> Array:
        return np.empty(shape, dtype)

    def stream(self, device: int) -> int:
        return 0

    def is_writable(self, array: Array) -> bool:
        return bool(array.flags.writeable)


class CupyLibrary(Library):
    name = "CuPy"

    def __init__(self) -> None:
        self.xp = sys.modules["cupy"]
        self._current_stream = self.xp.cuda.get_current_stream
        if self.xp.cuda.runtime.is_hip:
            self.gpu_backend = "hip"

    def inspect(self, array: Array) -> Facts:
        memory = array.data
        address = (memory.ptr or _EMPTY_ADDRESS) if array._c_contiguous else 0
        return address, array.dtype, array.shape, memory.device_id

    def compact(self, array: Array) -> Array:
        return array.copy(order="C")

    def empty(self, shape: tuple[int, ...], dtype: DType, device: int) -> Array:
        with self.xp.cuda.Device(device):
            return self.xp.empty(shape, dtype)

    def stream(self, device: int) -> int:
        return self._current_stream(device).ptr  # type: ignore[no-any-return]

    def is_writable(self, array: Array) -> bool:
        return True


class TorchLibrary(Library):
    name = "torch"

    def __init__(self) -> None:
        self.xp = torch = sys.modules["torch"]
        if torch.version.hip:
            self.gpu_backend = "hip"
        integers = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
        dtypes = [
            *map(np.dtype, ("float16", "float32", "float64", *integers)),
            dtype_named("bfloat16"),
        ]
        self.dtypes = {dtype: getattr(torch, dtype.name) for dtype in dtypes}
        self._numpy_dtypes = {theirs: ours for ours, theirs in self.dtypes.items()}

    def inspect(self, array: Array) -> Facts:
        if not (array.is_cuda or array.is_cpu):
            raise TypeError(f"no kernel runs on {array.device.type} tensors")
        address = (array.data_ptr() or _EMPTY_ADDRESS) if array.is_contiguous() else 0
        dtype = array.dtype
        return address, self._numpy_dtypes.get(dtype, dtype), array.shape, array.get_device()

    def inspect_twins(self, x: Array, out: Array) -> tuple[int, int, Any, int] | None:
        if not ((x.is_cuda and out.is_cuda) or (x.is_cpu and out.is_cpu)):
            return None
        # Spelt out, since each call into torch counts against a launch of a few microseconds.
        dtype, device = x.dtype, x.get_device()
        is_alike = out.dtype is dtype and out.get_device() == device and out.shape == x.shape
        if is_alike and x.is_contiguous() and out.is_contiguous() and not out.requires_grad:
            return x.data_ptr(), out.data_ptr(), self._numpy_dtypes.get(dtype), device
        return None

    def compact(self, array: Array) -> Array:
        return array.detach().contiguous()

    def empty(self, shape: tuple[int, ...], dtype: DType, device: int) -> Array:
        return self.xp.empty(
            shape, dtype=self.dtypes[dtype], device="cpu" if device == HOST else device
        )

    def stream(self, device: int) -> int:
        # What torch's own compiled code calls; the public way costs more than a launch.
        return self.xp._C._cuda_getCurrentRawStream(device)  # type: ignore[no-any-return]

    def is_writable(self, array: Array) -> bool:
        return not array.requires_grad

    def view(self, array: Array, dtype: DType) -> Array:
        return array.detach().view(self.dtypes[dtype])


@functools.cache
def _instance(library: Callable[[], Library]) -> Library:
    return library()


class _Libraries(dict[type, Library]):
    def __missing__(self, kind: type) -> Library:
        for module, base, library in (
            ("numpy", "ndarray", NumpyLibrary),
            ("cupy", "ndarray", CupyLibrary),
            ("torch", "Tensor", TorchLibrary),
        ):
            is_array = issubclass(kind, getattr(sys.modules.get(module), base, ()))
            # A kernel would read the masked values too.
            if is_array and not hasattr(kind, "mask"):
                return self.setdefault(kind, _instance(library))
        raise TypeError(f"expected an array from NumPy, CuPy or torch, not {kind.__name__}")


LIBRARY_OF = _Libraries()

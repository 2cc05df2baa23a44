"""One call of a native kernel on the caller's arrays."""

import functools
import importlib
import math
import operator
import threading
from collections.abc import Callable
from typing import Any

import numpy as np

from kernelmark import _core
from kernelmark.kernels.libraries import HOST, LIBRARY_OF, Library
from kernelmark.model.dtypes import DType
from kernelmark.model.errors import unknown
from kernelmark.model.formats import FLOAT32, FLOAT_FORMATS, FORMATS, UINT8, Array, Format
from kernelmark.system import machine
from kernelmark.system.hip_build import AMD_BUILD
from kernelmark.system.installed import GPU_NOT_BUILT

_core.set_default_threads(machine.max_threads())


@functools.cache
def _as_format(dtype: object) -> Format | None:
    floats = (FORMATS[name] for name in FLOAT_FORMATS)
    is_numpy = isinstance(dtype, np.dtype)
    return next((f for f in floats if is_numpy and f.element == dtype), None)


def float_format(dtype: DType, role: str) -> Format:
    if format := _as_format(dtype):
        return format
    raise TypeError(f"{role} must be float32, float16 or bfloat16, not {dtype}")


def _gpu_module(backend: str) -> Any:
    try:
        return importlib.import_module(f"kernelmark._{backend}")
    except ModuleNotFoundError:
        raise RuntimeError(f"kernelmark was {GPU_NOT_BUILT[backend]}") from None


@functools.cache
def _find_kernel(op: str, name: str | None, home: str) -> tuple[Any, int]:
    """`home` is the back end on which the data's own library runs."""
    # On its NVIDIA platform, HIP shares CUDA's memory and streams.
    backend = "hip" if home == "cuda" and name and name.startswith("hip.") else home
    module = _core if backend == "cpu" else _gpu_module(backend)
    if backend == "hip" and (home == "hip") != bool(AMD_BUILD):
        platform = "amd" if home == "hip" else "nvidia"
        raise RuntimeError(
            f"hip kernels for this array need a build with KERNELMARK_HIP={platform}"
        )
    kernels = {f"{backend}.{v}": found for (o, v), found in module.KERNELS.items() if o == op}
    name = name or "tuned"
    found = kernels.get(name if "." in name else f"{backend}.{name}")
    if found is None:
        raise ValueError(unknown(f"{op} kernel for data on the {backend}:", name, kernels))
    if isinstance(found, str):
        raise RuntimeError(f"{name} cannot run: {found}")
    return module.call, found


@functools.lru_cache(maxsize=32)
def _scratch(library: Library, device: int, owner: object) -> Array:
    """One for each kernel, stream and thread, since kernels keep state in it between calls."""
    scratch = library.empty((_core.SCRATCH_BYTES,), UINT8, device)
    scratch[...] = 0
    return scratch


class DirectMap:
    """The usual call of a tuned elementwise kernel, at a fraction of the host time of a Launch."""

    def __init__(self, op: str, code_for: Callable[[Format], int | None]) -> None:
        """`code_for` gives what follows the count in `ints`, or None for a format not taken."""
        self._op, self._host_kernel = op, _find_kernel(op, None, "cpu")[1]
        self._code_of = functools.cache(
            lambda dtype: code_for(f) if (f := _as_format(dtype)) else None
        )

    def apply(self, out: Array, x: Array, *others: Array) -> Array:
        """Returns None, having done nothing, for whatever needs a copy or an error."""
        if type(x) is np.ndarray:
            if (code := self._code_of(dtype := x.dtype)) is None:
                return None
            return _core.map_arrays(self._host_kernel, code, dtype, out, x, *others)
        library = LIBRARY_OF[type(x)]
        if out is None:
            out = library.empty_like(x)
        if type(out) is not type(x) or not (twins := library.inspect_twins(x, out)):
            return None
        source, target, dtype, device = twins
        size, code = x.nbytes, self._code_of(dtype)
        if code is None or 0 < abs(source - target) < size:
            return None
        sources: tuple[int, ...] = (source,)
        for other in others:
            twins = library.inspect_twins(other, out) if type(other) is type(x) else None
            if not twins or 0 < abs(twins[0] - target) < size:
                return None
            sources += (twins[0],)
        ints = (size // dtype.itemsize, code)
        if device == HOST:
            _core.call(self._host_kernel, sources, (target,), ints, (), 0)
        else:
            call, entry = _find_kernel(self._op, None, library.gpu_backend)
            call(entry, sources, (target,), ints, (), device, library.stream(device), 0)
        return out


class Launch:
    """Gathers the arrays of a call, which must all be of the first one's library and device."""

    __slots__ = (
        "_copies",
        "_given",
        "_inputs",
        "_outputs",
        "_spans",
        "device",
        "dtype",
        "library",
        "shape",
    )

    def __init__(self, first: Array) -> None:
        self.library = library = LIBRARY_OF[type(first)]
        address, self.dtype, self.shape, self.device = library.inspect(first)
        # Pairs of a contiguous stand-in, and the output that it must be copied to, if any.
        self._copies: list[tuple[Array, Array]] = []
        self._inputs = [address or self._compacted(first)]
        self._outputs: list[int] = []
        self._given: tuple[Array, float] | None = None
        self._spans = [(self._inputs[0], first.nbytes)]

    def _compacted(self, array: Array) -> int:
        copy = self.library.compact(array)
        self._copies.append((copy, None))
        return self.library.inspect(copy)[0]

    def _locate(self, array: Array, role: str, dtype: DType, shape: tuple[int, ...]) -> int:
        library = self.library
        if LIBRARY_OF[type(array)] is not library:
            raise TypeError(f"{role} must be from {library.name}, as the first argument is")
        address, its_dtype, its_shape, device = library.inspect(array)
        if its_dtype != dtype:
            raise TypeError(f"{role} must be {dtype}, not {its_dtype}")
        if its_shape != shape:
            raise ValueError(f"{role} must have shape {tuple(shape)}, not {tuple(its_shape)}")
        if device != self.device:
            raise ValueError(f"{role} must be on the same device as the first argument")
        return address

    def read(self, array: Array, role: str, dtype: DType, shape: tuple[int, ...]) -> None:
        address = self._locate(array, role, dtype, shape) or self._compacted(array)
        self._inputs.append(address)
        self._spans.append((address, array.nbytes))

    def skip_input(self) -> None:
        self._inputs.append(0)

    def _is_apart(self, address: int, out: Array, role: str, may_coincide: bool = False) -> bool:
        """From the inputs so far. Raises unless it can be written."""
        if not self.library.is_writable(out):
            raise ValueError(f"{role} is read-only, or requires a gradient")
        size = out.nbytes
        return not any(
            start < address + size and address < start + length
            for start, length in self._spans
            if not (may_coincide and (start, length) == (address, size))
        )

    def write(
        self, out: Array, role: str, dtype: DType, shape: tuple[int, ...], in_place: bool = False
    ) -> Array:
        """Returns `out`, or a new array. With `in_place`, it may be the very same as an input."""
        direct = True
        if out is None:
            out = self.library.empty(shape, dtype, self.device)
            address = self.library.inspect(out)[0]
        else:
            address = self._locate(out, role, dtype, shape)
            direct = self._is_apart(address, out, role, in_place)
        if not (direct and address):
            stand_in = self.library.empty(shape, dtype, self.device)
            self._copies.append((stand_in, out))
            address = self.library.inspect(stand_in)[0]
        self._outputs.append(address)
        return out

    def give(self, value: float, out: Array, role: str) -> Array:
        """Passes one float32 in the data's memory. Returns it, in `out` once the kernel has run."""
        scalar = out
        if out is None or not self._is_apart(self._locate(out, role, FLOAT32, ()), out, role):
            scalar = self.library.empty((), FLOAT32, self.device)
            self._copies.append((scalar, out))
        # Only when all else has been checked, since it may be the caller's array.
        self._given = scalar, value
        self.read(scalar, role, FLOAT32, ())
        return scalar if out is None else out

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def run(
        self,
        op: str,
        kernel: str | None,
        threads: int | None,
        ints: tuple[int, ...],
        reals: tuple[float, ...] = (),
        needs_scratch: bool = False,
    ) -> None:
        if threads is not None and not 1 <= operator.index(threads) <= _core.MAX_THREADS:
            raise ValueError(f"threads must be from 1 to {_core.MAX_THREADS}, not {threads}")
        device = self.device
        call, entry = _find_kernel(
            op, kernel, "cpu" if device == HOST else self.library.gpu_backend
        )
        if self._given:
            self._given[0][...] = self._given[1]
        inputs, outputs = tuple(self._inputs), tuple(self._outputs)
        if device == HOST:
            call(entry, inputs, outputs, ints, reals, threads or 0)
        else:
            stream, scratch = self.library.stream(device), 0
            if needs_scratch:
                owner = (entry, stream, threading.get_ident())
                scratch = self.library.inspect(_scratch(self.library, device, owner))[0]
            call(entry, inputs, outputs, ints, reals, device, stream, scratch)
        for stand_in, out in self._copies:
            if out is not None:
                out[...] = stand_in

"""Binding a kernel to its buffers once, so that the native loop can call it with no conversion."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from kernelmark import _core
from kernelmark.backends import interop
from kernelmark.backends.buffers import Buffers
from kernelmark.backends.timer import Sample
from kernelmark.kernels import Quantized
from kernelmark.model.formats import Array
from kernelmark.model.signature import Signature


@dataclass(frozen=True)
class NativeEntry:
    address: int
    ints: tuple[int, ...]
    reals: tuple[float, ...] = ()


@dataclass(frozen=True)
class PythonEntry:
    function: Callable[..., object]
    arrays: str


Entry = NativeEntry | PythonEntry


class NativeLoop:
    """Passes the signature as a km_call."""

    def __init__(
        self, entry: NativeEntry, buffers: Buffers, threads: int, stream: int, scratch: int
    ) -> None:
        signature = buffers.signature
        arguments = [
            (name, buffer.address, buffer.stride, buffer.tensor.size, 0.0)
            if (buffer := buffers.for_kernels(name))
            else (name, 0, 0, 0, 0.0)
            for name in (*signature.inputs, *signature.outputs)
        ]
        arguments += [
            (name, 0, 0, int(value) if isinstance(value, int) else 0, float(value))
            for name, value in signature.scalars.items()
        ]
        ints, reals = entry.ints[: _core.MAX_INTS], entry.reals[: _core.MAX_REALS]
        call = _core.Call((), (), ints, reals, threads, stream, scratch)
        counts = len(signature.inputs), len(signature.outputs), buffers.ring.slots
        self._loop = _core.NativeLoop(entry.address, call, arguments, *counts)

    def run(self, slot: int, calls: int) -> Sample:
        return Sample(calls, *self._loop.run(slot, calls))

    def store_result(self) -> None:
        """A native kernel has done that itself."""


def python_arguments(signature: Signature, array_named: Callable[[str], Array]) -> tuple[Any, ...]:
    return tuple(
        array_named(a)
        if isinstance(a, str)
        else Quantized(array_named(a.codes), array_named(a.scales), a.format, a.shape)
        for a in signature.arguments
    )


class PythonLoop:
    _MOST_KEPT_SLOTS = 4096

    def __init__(self, entry: PythonEntry, buffers: Buffers) -> None:
        self._entry, self._buffers = entry, buffers
        self._kept: dict[int, tuple[object, ...]] = {}
        self.result: object = None
        # Now, so that a type that the kernel's library lacks is a skip.
        self.arguments(buffers.checked_slot)

    def _array(self, name: str, slot: int) -> Array:
        buffer = self._buffers.for_kernels(name)
        assert buffer
        return interop.convert(buffer.array(slot), buffer.tensor.dtype_name, self._entry.arrays)

    def arguments(self, slot: int) -> tuple[object, ...]:
        if slot in self._kept:
            return self._kept[slot]
        arguments = python_arguments(self._buffers.signature, lambda name: self._array(name, slot))
        if len(self._kept) < self._MOST_KEPT_SLOTS:
            self._kept[slot] = arguments
        return arguments

    def argument_ring(self, slot: int, calls: int) -> list[tuple[object, ...]]:
        slots = self._buffers.ring.slots
        return [self.arguments((slot + i) % slots) for i in range(min(calls, slots))]

    def run(self, slot: int, calls: int) -> Sample:
        arguments = self.argument_ring(slot, calls)
        elapsed, self.result = _core.time_python(self._entry.function, arguments, calls)
        return Sample(calls, *elapsed)

    def store_result(self) -> None:
        """Puts a returned number where a native kernel would have."""
        if self._buffers.signature.returns_number:
            if self.result is None or isinstance(self.result, str):
                raise TypeError(f"the kernel must return a number, not {self.result!r}")
            (output,) = self._buffers.outputs.values()
            output.array(self._buffers.checked_slot)[...] = float(self.result)  # type: ignore[arg-type]


def bind(
    entry: Entry, buffers: Buffers, threads: int = 1, stream: int = 0, scratch: int = 0
) -> NativeLoop | PythonLoop:
    if isinstance(entry, PythonEntry):
        return PythonLoop(entry, buffers)
    return NativeLoop(entry, buffers, threads, stream, scratch)

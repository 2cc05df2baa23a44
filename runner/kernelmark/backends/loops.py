"""Binding a kernel to its buffers once, so that a timed call converts nothing."""

from __future__ import annotations

from dataclasses import dataclass

from kernelmark import _core
from kernelmark.backends.buffers import Buffers
from kernelmark.backends.python_loop import PythonEntry, PythonLoop
from kernelmark.backends.timer import Sample


@dataclass(frozen=True)
class NativeEntry:
    address: int
    ints: tuple[int, ...]
    reals: tuple[float, ...] = ()


Entry = NativeEntry | PythonEntry


class NativeLoop:
    """Passes the signature as a km_call."""

    def __init__(
        self, entry: NativeEntry, buffers: Buffers, threads: int, stream: int, scratch: int
    ) -> None:
        signature = buffers.signature
        arguments = [
            (name, buffer.first_element, buffer.stride, buffer.tensor.size, 0.0)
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

    has_setup, bytes_read = False, 0

    def forget_setup(self) -> None:
        """It has none."""

    def take_results(self) -> list[object]:
        return []

    def store_result(self, results: list[object] | None = None) -> None:
        """A native kernel has done that itself."""


def bind(
    entry: Entry, buffers: Buffers, threads: int = 1, stream: int = 0, scratch: int = 0
) -> NativeLoop | PythonLoop:
    if isinstance(entry, PythonEntry):
        return PythonLoop(entry, buffers)
    return NativeLoop(entry, buffers, threads, stream, scratch)

"""Binding a kernel to a dataset once, so that the native loop can call it with no conversion."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from kernelmark import _core
from kernelmark.backends import interop
from kernelmark.backends.base import Sample
from kernelmark.backends.buffers import Buffer, Dataset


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


def _field(buffers: Sequence[Buffer | None], name: str) -> tuple[int, ...]:
    return tuple(getattr(buffer, name, 0) for buffer in buffers)


class NativeLoop:
    def __init__(
        self, entry: NativeEntry, dataset: Dataset, threads: int, stream: int, scratch: int
    ) -> None:
        sides = (dataset.kernel_inputs, dataset.outputs)
        inputs, outputs = (_field(buffers, "address") for buffers in sides)
        input_strides, output_strides = (_field(buffers, "stride") for buffers in sides)
        call = _core.Call(inputs, outputs, entry.ints, entry.reals, threads, stream, scratch)
        self._loop = _core.NativeLoop(
            entry.address, call, input_strides, output_strides, dataset.ring.slots
        )

    def run(self, slot: int, calls: int) -> Sample:
        return Sample(calls, *self._loop.run(slot, calls))

    def store_result(self) -> None:
        """A native kernel has done that itself."""


class PythonLoop:
    _MOST_KEPT_SLOTS = 4096

    def __init__(self, entry: PythonEntry, dataset: Dataset) -> None:
        self._entry, self._dataset = entry, dataset
        self._kept: dict[int, tuple[object, ...]] = {}
        self.result: object = None

    def arguments(self, slot: int) -> tuple[object, ...]:
        if slot in self._kept:
            return self._kept[slot]
        dataset = self._dataset
        inputs, outputs = (
            [interop.convert(array, self._entry.arrays) for array in dataset.arrays(buffers, slot)]
            for buffers in (dataset.kernel_inputs, dataset.outputs)
        )
        arguments = self._dataset.op.python_arguments(inputs, outputs)
        if len(self._kept) < self._MOST_KEPT_SLOTS:
            self._kept[slot] = arguments
        return arguments

    def argument_ring(self, slot: int, calls: int) -> list[tuple[object, ...]]:
        slots = self._dataset.ring.slots
        return [self.arguments((slot + i) % slots) for i in range(min(calls, slots))]

    def run(self, slot: int, calls: int) -> Sample:
        arguments = self.argument_ring(slot, calls)
        elapsed, self.result = _core.time_python(self._entry.function, arguments, calls)
        return Sample(calls, *elapsed)

    def store_result(self) -> None:
        """Puts a returned number where a native kernel would have."""
        if self._dataset.op.returns_number:
            if self.result is None or isinstance(self.result, str):
                raise TypeError(f"the kernel must return a number, not {self.result!r}")
            self._dataset.store_number(float(self.result))  # type: ignore[arg-type]


def bind(
    entry: Entry, dataset: Dataset, threads: int = 1, stream: int = 0, scratch: int = 0
) -> NativeLoop | PythonLoop:
    if isinstance(entry, PythonEntry):
        return PythonLoop(entry, dataset)
    return NativeLoop(entry, dataset, threads, stream, scratch)

"""Binding a Python kernel to its buffers once, so that the native loop calls it directly."""

from __future__ import annotations

import contextlib
import inspect
import operator
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any

import numpy as np

from kernelmark import _core
from kernelmark.backends import snapshots
from kernelmark.backends.buffers import Buffers
from kernelmark.backends.timer import Sample
from kernelmark.model import dtypes
from kernelmark.model.errors import CaseFailed, Mismatch
from kernelmark.model.formats import Array
from kernelmark.model.signature import Argument, Constant, Scaled, Signature
from kernelmark.ops import libraries, trees
from kernelmark.ops.reference import torch_modes

_MOST_KEPT_SLOTS = 4096


@dataclass(frozen=True)
class PythonEntry:
    function: Callable[..., object]
    arrays: str
    setup: Callable[..., object] | None = None


@dataclass(frozen=True)
class Convention:
    """How one function takes the signature."""

    positional: tuple[Argument, ...]
    keywords: Mapping[str, Argument]
    out: Argument | None  # What it gets as the keyword `out`, after any set-up.
    returns: bool

    @classmethod
    def of(cls, entry: PythonEntry, signature: Signature) -> Convention:
        """A function is given its outputs if it asks for them, and otherwise returns them."""
        parameters, given = parameters_of(entry.function), signature.arguments
        is_output = [
            (a.codes if isinstance(a, Scaled) else a) in [*signature.outputs] for a in given
        ]
        inputs = tuple(a for a, is_out in zip(given, is_output, strict=True) if not is_out)
        required = [
            p.name for p in parameters or () if p.default is p.empty and p.kind != p.VAR_KEYWORD
        ]
        scalars = {
            n: Constant(v) for n, v in signature.scalars.items() if n in required[len(inputs) :]
        }
        keywords = {**({} if entry.setup else scalars), **signature.keywords}
        has_out = any(p.name == "out" for p in parameters or ())
        if any(is_output) and not entry.setup:
            by_position = [p for p in parameters or () if p.kind <= p.VAR_POSITIONAL]
            is_open = parameters is None or any(p.kind == p.VAR_POSITIONAL for p in by_position)
            is_needed = has_out or len(required) - len(scalars) > is_output.index(True)
            if is_open or (is_needed and len(by_position) >= len(given)):
                return cls(given, keywords, None, returns=False)
        takes_out = has_out and not signature.returns_number and "out" not in signature.inputs
        keywords.pop("out", None) if takes_out else None
        has_result = signature.result != Constant(None)
        return cls(
            inputs, keywords, signature.result if takes_out else None, has_result and not takes_out
        )


def parameters_of(function: Callable[..., object]) -> list[inspect.Parameter] | None:
    try:
        function = function.forward if libraries.is_module(function) else function  # type: ignore[attr-defined]
        return list(inspect.signature(function).parameters.values())
    except (TypeError, ValueError):
        return None  # Most compiled functions do not say what they take.


class PythonLoop:
    def __init__(self, entry: PythonEntry, buffers: Buffers) -> None:
        self._entry, self._buffers, self._signature = entry, buffers, buffers.signature
        self._convention = convention = Convention.of(entry, buffers.signature)
        self._kept: dict[int, tuple[object, ...]] = {}
        self._function = entry.function
        self.bytes_read = 0  # Of what the set-up made of the usual data, if that can be told.
        self._keywords = (
            *(() if entry.setup else convention.keywords),
            *["out"] * bool(convention.out),
        )
        if self._signature.is_backward:
            self._function, self._keywords = operator.call, ()
        # What the last run's calls returned, one for each slot, from the slot that it started at.
        self._results: list[object] = []
        self.prepares_in: Callable[[], AbstractContextManager[None]] = contextlib.nullcontext
        # Now, so that a type that the kernel's library lacks is a skip.
        for name in self._signature.arrays:
            self._array(name, buffers.checked_slot)

    @property
    def has_setup(self) -> bool:
        return bool(self._entry.setup or self._signature.is_backward)

    def forget_setup(self) -> None:
        """The data has changed."""
        if self.has_setup:
            self._kept.clear()

    def _array(self, name: str, slot: int) -> Array:
        buffer = self._buffers.for_kernels(name)
        assert buffer
        return libraries.convert(buffer.array(slot), buffer.tensor.dtype_name, self._entry.arrays)

    def _bind(self, slot: int) -> tuple[object, ...]:
        convention, setup = self._convention, self._entry.setup

        def filled(template: Argument) -> Any:
            return trees.filled(template, lambda name: self._array(name, slot))

        arguments = list(map(filled, convention.positional))
        keywords = {name: filled(template) for name, template in convention.keywords.items()}
        with self.prepares_in() if self.has_setup else contextlib.nullcontext():
            if self._signature.is_backward:
                return (torch_modes.backward_of(self._entry.function, arguments, keywords),)
            if setup:
                made = setup(*arguments, **keywords)
                self.bytes_read = self.bytes_read or trees.bytes_held(made)
                arguments, keywords = list(made) if type(made) is tuple else [made], {}
        return (
            *arguments,
            *keywords.values(),
            *([filled(convention.out)] if convention.out else []),
        )

    def arguments(self, slot: int) -> tuple[object, ...]:
        arguments = self._kept[slot] if slot in self._kept else self._bind(slot)
        if len(self._kept) < _MOST_KEPT_SLOTS:
            self._kept[slot] = arguments
        return arguments

    def argument_ring(self, slot: int, calls: int) -> list[tuple[object, ...]]:
        slots = self._buffers.ring.slots
        return [self.arguments((slot + i) % slots) for i in range(min(calls, slots))]

    def run(self, slot: int, calls: int) -> Sample:
        arguments = self.argument_ring(slot, calls)
        # Cold results are all kept, or the allocator would hand back one buffer, hot in the cache.
        self._results = [None] * (len(arguments) if self._buffers.ring.cache == "cold" else 1)
        elapsed = _core.time_python(self._function, arguments, self._keywords, self._results, calls)
        return Sample(calls, *elapsed)

    def take_results(self) -> list[object]:
        """A graph writes to them whenever it is replayed, so it must keep them."""
        results, self._results = self._results, []
        return results

    def returned_arrays(self, result: object) -> Iterator[tuple[str, Any]]:
        """By the outputs that they stand for. Raises CaseFailed."""
        if self._signature.returns_number and (result is None or isinstance(result, str)):
            raise CaseFailed("error", f"the kernel must return a number, not {result!r}")
        try:
            pairs = (
                list(trees.matched(self._signature.result, result))
                if self._convention.returns
                else []
            )
        except ValueError as error:
            raise Mismatch(f"returned {error}") from None
        return ((name, value) for name, value in pairs if name in self._buffers.outputs)

    def store_result(self, results: list[object] | None = None) -> str | None:
        """Copies what a call on the checked slot returned to where the judge looks, untimed.

        Gives the name of the input that it returned, if it did.
        """
        buffers, result = self._buffers, (results or self._results)[0]
        if self._signature.returns_number and not (result is None or isinstance(result, str)):
            result = float(result)  # type: ignore[arg-type]
        for name, value in self.returned_arrays(result):
            output = buffers.outputs[name]
            target, wanted = output.array(buffers.checked_slot), output.tensor
            shape = tuple(np.shape(value))
            if shape != wanted.shape and not (
                wanted.size == 1 and len(shape) <= 1 and np.prod(shape) == 1
            ):
                raise Mismatch(
                    f"returned the shape {list(shape)}, where {list(wanted.shape)} is expected"
                )
            array = libraries.as_array(buffers.memory.xp, value)
            first_seen = snapshots.snapshot(array)
            target[...] = _as_type(value, array, wanted.dtype_name).reshape(target.shape)
            if snapshots.snapshot(array) != first_seen:
                raise Mismatch(snapshots.WROTE_LATE)
        given = zip(
            self._convention.positional, self._kept.get(buffers.checked_slot, ()), strict=False
        )
        return next((a for a, value in given if isinstance(a, str) and value is result), None)


def _as_type(value: Any, array: Array, wanted: str) -> Array:
    """Another precision of the same kind will do, since the values are what is judged."""
    found = dtypes.name_of(value.dtype if hasattr(value, "dtype") else np.asarray(value).dtype)
    holds_codes = libraries.library_of(array) == "cupy" and not dtypes.is_numpys_own(wanted)
    if found == wanted or (holds_codes and found == f"uint{8 * dtypes.item_bytes(wanted)}"):
        return array
    if dtypes.kind_of(found) != dtypes.kind_of(wanted) and libraries.library_of(value):
        raise Mismatch(f"returned {found}, where {wanted} is expected")
    return array.astype(dtypes.dtype_named(wanted))

"""An operation that a user gives as array code, with a bound on its error."""

from __future__ import annotations

import functools
import inspect
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from kernelmark.model import dtypes
from kernelmark.model.formats import Array
from kernelmark.model.signature import Tensor
from kernelmark.ops.compute import Compute
from kernelmark.ops.contract import Operation
from kernelmark.ops.expected import Expected, Within
from kernelmark.ops.numbers import encoded, values_of, values_per_item

# What array code such as a softmax holds at once, as copies of its largest array.
_TEMPORARIES = 3


@dataclass(frozen=True)
class ArrayOperation(Operation):
    """An operation given by array code. `xp` is NumPy or CuPy, as the kernel's data is."""

    @abstractmethod
    def exact(self, xp: Any, *inputs: Array) -> Array | tuple[Array, ...]:
        """The result, or one for each output. Float inputs come as float64."""

    @abstractmethod
    def bound(self, xp: Any, exact: Array, *inputs: Array) -> Array | float:
        """How far each element may lie from `exact`, the output's rounding included."""

    def input_names(self) -> list[str]:
        parameters = list(inspect.signature(self.exact).parameters.values())[1:]
        return [p.name for p in parameters if p.kind is not p.VAR_POSITIONAL]

    def _tensors(self) -> tuple[list[Tensor | None], list[Tensor | None]]:
        inputs, outputs = self.named_arrays
        return list(inputs.values()), list(outputs.values())

    def reference_bytes(self) -> int:
        inputs, outputs = ([_wide_bytes(t) for t in side if t] for side in self._tensors())
        # Each output has its exact values and their bounds.
        return sum(inputs) + 2 * sum(outputs) + _TEMPORARIES * max((*inputs, *outputs), default=0)

    def fill(self, inputs: Sequence[Array], compute: Compute) -> None:
        """Uniform in [-1, 1) for floats, and in [0, 100) for integers."""

        def write(flat: Array, name: str, span: slice, rng: Any) -> None:
            count = (span.stop - span.start) * values_per_item(name)
            flat[span] = encoded(_usual_values(name, count, rng), name)

        for stream, (array, tensor) in enumerate(zip(inputs, self._tensors()[0], strict=True)):
            if tensor:
                write_span = functools.partial(write, array.reshape(-1), tensor.dtype_name)
                compute.generate(write_span, compute.spans(array.size), stream)

    def expect(self, inputs: Sequence[Array], part: None, compute: Compute) -> list[Expected]:
        xp, (input_tensors, output_tensors) = compute.xp, self._tensors()
        # Copies, since the user's code may return or change what it is given.
        given = [
            tensor and values_of(xp, array, tensor.dtype_name).copy()
            for array, tensor in zip(inputs, input_tensors, strict=True)
        ]
        results = self.exact(xp, *given)
        exacts = [xp.asarray(r) for r in (results if isinstance(results, tuple) else [results])]
        shapes = {
            number: () if self.returns_number else _shape_of_values(tensor)
            for number, tensor in enumerate(output_tensors)
            if tensor
        }
        if (found := [exact.shape for exact in exacts]) != (wanted := list(shapes.values())):
            raise ValueError(f"`exact` gave the shapes {found}, but the outputs have {wanted}")

        def expected(output: int, exact: Array) -> Expected:
            bound = Within(xp.broadcast_to(xp.asarray(self.bound(xp, exact, *given)), exact.shape))
            return Expected(exact, lambda rounding: bound, output=output)

        return list(map(expected, shapes, exacts))


def _usual_values(dtype_name: str, count: int, rng: Any) -> Array:
    uniform, kind = rng.random(count), dtypes.kind_of(dtype_name)
    if kind == "bool":
        return uniform < 0.5
    if kind == "integer":
        return (uniform * 100).astype("int8")
    if kind == "complex":
        return uniform * 2 - 1 + 1j * (rng.random(count) * 2 - 1)
    # A name that ends in `fnu` is of a type with no sign.
    return 1 - uniform if dtype_name.endswith("fnu") else uniform * 2 - 1


def _wide_bytes(tensor: Tensor) -> int:
    width = 16 if dtypes.kind_of(tensor.dtype_name) == "complex" else 8
    return width * tensor.size * values_per_item(tensor.dtype_name)


def _shape_of_values(tensor: Tensor) -> tuple[int, ...]:
    last = (size * values_per_item(tensor.dtype_name) for size in tensor.shape[-1:])
    return (*tensor.shape[:-1], *last)

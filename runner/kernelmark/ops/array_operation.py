"""An operation that a user gives as array code."""

from __future__ import annotations

import functools
import inspect
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from kernelmark.model import dtypes
from kernelmark.model.formats import Array
from kernelmark.model.signature import Tensor
from kernelmark.ops import random_data
from kernelmark.ops.compute import Compute
from kernelmark.ops.contract import Operation
from kernelmark.ops.expected import Expected, Within, derived
from kernelmark.ops.numbers import encoded, values_of, values_per_item
from kernelmark.ops.reference_runs import AS_WRITTEN, ROUNDINGS, ReferenceRuns, is_float

# What array code such as a softmax holds at once, as copies of its largest array.
_TEMPORARIES = 3
_USUAL = {"integer": random_data.uniform(0, 100), "bool": random_data.chance(0.5)}


@dataclass(frozen=True)
class ArrayOperation(Operation):
    """An operation given by array code. `xp` is NumPy or CuPy, as the kernel's data is."""

    @abstractmethod
    def exact(self, xp: Any, *inputs: Array) -> Array | tuple[Array, ...]:
        """The result, or one for each output. Float inputs come as float64."""

    def bound(self, xp: Any, exact: Array, *inputs: Array) -> Array | float | None:
        """How far each element may lie from `exact`, the output's rounding included.

        By default the tolerance is derived from the error that `exact` makes in float32.
        """
        return None

    @classmethod
    def roundings(cls) -> tuple[str, ...]:
        return ROUNDINGS if cls.bound is ArrayOperation.bound else super().roundings()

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
        for stream, (array, tensor) in enumerate(zip(inputs, self._tensors()[0], strict=True)):
            if tensor:
                draw = _USUAL.get(dtypes.kind_of(tensor.dtype_name), random_data.uniform(-1, 1))
                random_data.write(array, tensor.dtype_name, draw, compute, stream)

    def _exacts(self, xp: Any, given: Sequence[Array]) -> dict[int, Array]:
        """By each output's place in the signature."""
        with np.errstate(all="ignore"):
            results = self.exact(xp, *given)
        exacts = [xp.asarray(r) for r in (results if isinstance(results, tuple) else [results])]
        shapes = {
            number: () if self.returns_number else _shape_of_values(tensor)
            for number, tensor in enumerate(self._tensors()[1])
            if tensor
        }
        if (found := [exact.shape for exact in exacts]) != (wanted := list(shapes.values())):
            raise ValueError(f"`exact` gave the shapes {found}, but the outputs have {wanted}")
        return dict(zip(shapes, exacts, strict=True))

    def _evaluate(self, xp: Any, inputs: Sequence[Array], precision: str) -> list[Array]:
        """As written, it computes in float32 or wider, and rounds once to the outputs' types."""
        (input_tensors, output_tensors), given = self._tensors(), []
        for array, tensor in zip(inputs, input_tensors, strict=True):
            if tensor and (precision == AS_WRITTEN or not is_float(tensor)):
                real = np.float64 if tensor.dtype_name == "float64" else np.float32
                array = values_of(xp, array, tensor.dtype_name, real)
            given.append(tensor and array.copy())
        results = []
        for number, exact in self._exacts(xp, given).items():
            name = tensor.dtype_name if (tensor := output_tensors[number]) else ""
            is_rounded = precision == AS_WRITTEN or not (tensor and is_float(tensor))
            results.append(values_of(xp, encoded(exact, name), name) if is_rounded else exact)
        return results

    def expect(self, inputs: Sequence[Array], part: None, compute: Compute) -> list[Expected]:
        xp, (input_tensors, output_tensors) = compute.xp, self._tensors()
        if type(self).bound is ArrayOperation.bound:
            shuffles = [type(self).fill is ArrayOperation.fill] * len(inputs)
            evaluate = functools.partial(self._evaluate, xp)
            runs = ReferenceRuns(evaluate, inputs, input_tensors, compute, shuffles=shuffles)
            return derived(runs, (number for number, tensor in enumerate(output_tensors) if tensor))
        # Copies, since the user's code may return or change what it is given.
        given = [
            tensor and values_of(xp, array, tensor.dtype_name).copy()
            for array, tensor in zip(inputs, input_tensors, strict=True)
        ]

        def expected(output: int, exact: Array) -> Expected:
            with np.errstate(all="ignore"):
                bound = xp.asarray(self.bound(xp, exact, *given))
            within = Within(xp.broadcast_to(bound, exact.shape))
            return Expected(exact, lambda rounding: within, output=output)

        return [expected(*pair) for pair in self._exacts(xp, given).items()]


def _wide_bytes(tensor: Tensor) -> int:
    width = 16 if dtypes.kind_of(tensor.dtype_name) == "complex" else 8
    return width * tensor.size * values_per_item(tensor.dtype_name)


def _shape_of_values(tensor: Tensor) -> tuple[int, ...]:
    last = (size * values_per_item(tensor.dtype_name) for size in tensor.shape[-1:])
    return (*tensor.shape[:-1], *last)

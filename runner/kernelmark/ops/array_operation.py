"""An operation that a user gives as array code."""

from __future__ import annotations

import copy
import functools
import inspect
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from kernelmark.model import dtypes
from kernelmark.model.errors import Unavailable
from kernelmark.model.formats import Array
from kernelmark.model.signature import Tensor
from kernelmark.ops import random_data
from kernelmark.ops.compute import Compute
from kernelmark.ops.contract import Operation
from kernelmark.ops.expected import Derived, Expected, Tolerance, Within, derived
from kernelmark.ops.numbers import encoded, values_of, values_per_item
from kernelmark.ops.reference_runs import AS_WRITTEN, ROUNDINGS, ReferenceRuns, is_float

# What array code such as a softmax holds at once, as copies of its largest array.
_TEMPORARIES = 3
_LARGE_INTEGERS = "large integers"


@dataclass(frozen=True)
class ArrayOperation(Operation):
    """An operation given by array code. `xp` is NumPy or CuPy, as the kernel's data is."""

    _dataset = ""  # The name of the data, if it is not the usual.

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
                draw = self._draw(tensor.dtype_name, compute.xp)
                random_data.write(array, tensor.dtype_name, draw, compute, stream)

    def _draw(self, dtype_name: str, xp: Any) -> random_data.Draw:
        kind = dtypes.kind_of(dtype_name)
        if kind == "bool":
            return random_data.chance(0.5)
        if kind != "integer":
            return random_data.FLOAT_KINDS.get(self._dataset or "", random_data.uniform(-1, 1))
        if self._dataset == _LARGE_INTEGERS and dtypes.item_bytes(dtype_name) <= 2:
            return random_data.any_bits(dtype_name)
        # They may be indices, and only NumPy's reference would refuse one that is too large.
        return random_data.uniform(
            0, 30_000 if self._dataset == _LARGE_INTEGERS and xp is np else 100
        )

    def free_inputs(self) -> list[bool]:
        return [type(self).fill is ArrayOperation.fill] * len(self._tensors()[0])

    def other_datasets(self) -> dict[str, Operation]:
        """None if the class has a `fill` of its own, since that gives the domain."""
        kinds = {dtypes.kind_of(t.dtype_name) for t in self._tensors()[0] if t}
        names = [*random_data.FLOAT_KINDS] * bool(kinds & {"float", "complex"})
        names += [_LARGE_INTEGERS] * ("integer" in kinds)
        others: dict[str, Operation] = {}
        for name in names if type(self).fill is ArrayOperation.fill else ():
            others[name] = copy.copy(self)
            object.__setattr__(others[name], "_dataset", name)
        return others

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
        """Raises Unavailable for another dataset that lies outside the domain of `exact`."""
        try:
            expected = self._expect(inputs, compute)
        except (ArithmeticError, AssertionError, LookupError, ValueError) as error:
            if not self._dataset:
                raise
            raise Unavailable(str(error)) from None
        tensors = self._tensors()[1]
        if self._dataset and not all(
            _fits(compute.xp, e.exact, tensors[e.output]) for e in expected
        ):
            raise Unavailable("the result does not fit its type")
        return expected

    def _expect(self, inputs: Sequence[Array], compute: Compute) -> list[Expected]:
        xp, (input_tensors, output_tensors) = compute.xp, self._tensors()
        outputs = [number for number, tensor in enumerate(output_tensors) if tensor]

        @functools.cache
        def runs() -> ReferenceRuns:
            evaluate = functools.partial(self._evaluate, xp)
            return ReferenceRuns(
                evaluate, inputs, input_tensors, compute, shuffles=self.free_inputs()
            )

        if type(self).bound is ArrayOperation.bound:
            return derived(runs(), outputs)
        # Copies, since the user's code may return or change what it is given.
        given = [
            tensor and values_of(xp, array, tensor.dtype_name).copy()
            for array, tensor in zip(inputs, input_tensors, strict=True)
        ]

        def expected(output: int, exact: Array) -> Expected:
            with np.errstate(all="ignore"):
                bound = xp.broadcast_to(xp.asarray(self.bound(xp, exact, *given)), exact.shape)
                is_too_loose = _admits_a_guess(xp, exact, bound, given)

            def tolerance(rounding: str) -> Tolerance:
                def derive() -> Derived:
                    return Derived(runs(), outputs.index(output), AS_WRITTEN)

                return (
                    derive() if is_too_loose else Within(bound, derive if self._dataset else None)
                )

            return Expected(exact, tolerance, output=output)

        return [expected(*pair) for pair in self._exacts(xp, given).items()]


def _admits_a_guess(xp: Any, exact: Array, bound: Array, inputs: Sequence[Array]) -> bool:
    """Whether zeros, a constant or an input would meet the bound without being the result."""
    if not exact.size or exact.dtype.kind == "b":
        return False
    exact = exact * 1.0
    guesses = [0.0, exact.mean(), *(x for x in inputs if x is not None and x.shape == exact.shape)]
    distances = (xp.abs(exact - guess) for guess in guesses)
    # What is that near the result, as a constant may be, is no mere guess.
    nearest = 1e-3 * float(xp.abs(exact).mean())
    return any(bool((d <= bound).all()) and float(d.mean()) > nearest for d in distances)


def _fits(xp: Any, exact: Array, tensor: Tensor | None) -> bool:
    assert tensor
    stored = values_of(xp, encoded(exact, tensor.dtype_name), tensor.dtype_name)
    return bool(
        (xp.isfinite(stored) if is_float(tensor) else xp.abs(1.0 * stored - exact) < 1).all()
    )


def _wide_bytes(tensor: Tensor) -> int:
    width = 16 if dtypes.kind_of(tensor.dtype_name) == "complex" else 8
    return width * tensor.size * values_per_item(tensor.dtype_name)


def _shape_of_values(tensor: Tensor) -> tuple[int, ...]:
    last = (size * values_per_item(tensor.dtype_name) for size in tensor.shape[-1:])
    return (*tensor.shape[:-1], *last)

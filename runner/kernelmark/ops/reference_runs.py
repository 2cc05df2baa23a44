"""Running one reference in several precisions, from which its tolerance is derived."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from kernelmark.model import dtypes
from kernelmark.model.formats import Array
from kernelmark.model.signature import Tensor
from kernelmark.ops.compute import Compute
from kernelmark.ops.numbers import values_of

# What `rounding` may name, from the finest, with the bits of each one's significand.
SIGNIFICANT_BITS = {"fp32": 24, "tf32": 11, "fp16": 11, "bf16": 8}
AS_WRITTEN, WIDEST = "reference", "fp64"
ROUNDINGS = (AS_WRITTEN, *SIGNIFICANT_BITS)

# Takes the inputs and a precision, and gives the outputs' values. As written, the inputs have their
# own types. Otherwise floats are float64, and every step that can be is rounded to that precision.
Evaluate = Callable[[Sequence[Array], str], list[Array]]

_REDRAWS, _LARGE_BYTES = 7, 16 << 20


def rounded(values: Array, bits: int) -> Array:
    """Float64 values of any library, to that many significant bits (Veltkamp's splitting)."""
    with np.errstate(all="ignore"):
        scaled = values * (2.0 ** (53 - bits) + 1)
        result = scaled - (scaled - values)
    if result.ndim and (lost := result != result).any():
        result[lost] = values[lost]  # Infinities.
    return result


def is_float(tensor: Tensor) -> bool:
    return dtypes.kind_of(tensor.dtype_name) in ("float", "complex")


def as_float64(
    xp: Any,
    inputs: Sequence[Array],
    tensors: Sequence[Tensor | None],
    change: Callable[[Array], Array] = lambda x: x,
) -> list[Array]:
    return [
        change(values_of(xp, array, tensor.dtype_name)) if tensor and is_float(tensor) else array
        for array, tensor in zip(inputs, tensors, strict=True)
    ]


class ReferenceRuns:
    """On one dataset."""

    def __init__(
        self,
        evaluate: Evaluate,
        inputs: Sequence[Array],
        tensors: Sequence[Tensor | None],
        compute: Compute,
        as_written: list[Array] | None = None,
        shuffles: Sequence[bool] = (),
    ) -> None:
        """`shuffles` says which inputs mean as much with their elements in another order."""
        self._evaluate, self._inputs, self._tensors = evaluate, inputs, tensors
        self._shuffles, self._seed = shuffles, compute.seed
        self.xp: Any = compute.xp
        self.as_written = evaluate(inputs, AS_WRITTEN) if as_written is None else as_written
        narrow = [dtypes.roundoff(t.dtype_name) for t in tensors if t and is_float(t)]
        self.input_roundoff = max(narrow, default=0.0)
        self.lacked_memory = False
        try:
            self.truth, self.has_truth = self._wide(inputs, WIDEST), self.input_roundoff > 2.0**-53
        except Exception as error:
            # Such as a custom operator with no float64, or code that takes a float's bits apart.
            self.lacked_memory = isinstance(error, MemoryError)
            self.truth, self.has_truth = self.as_written, False
        if [a.shape for a in self.truth] != [a.shape for a in self.as_written]:
            self.truth, self.has_truth = self.as_written, False

    def _wide(
        self,
        inputs: Sequence[Array],
        precision: str,
        change: Callable[[Array], Array] = lambda x: x,
    ) -> list[Array]:
        return self._evaluate(as_float64(self.xp, inputs, self._tensors, change), precision)

    def float_inputs(self) -> Iterator[Array]:
        for array, tensor in zip(self._inputs, self._tensors, strict=True):
            if tensor and is_float(tensor):
                yield values_of(self.xp, array, tensor.dtype_name)

    @functools.cached_property
    def is_whole(self) -> bool:
        """Whether the inputs are all small whole numbers."""
        return all(bool(((x == 1) | (x == -1) | (x == 0)).all()) for x in self.float_inputs())

    def in_format(self, name: str) -> list[Array]:
        """What the reference would give if it computed in that format."""
        bits = SIGNIFICANT_BITS[name]
        results = self.truth
        if self.truth is not self.as_written:
            # Here and below, a run that fails or does not fit is left out, for a tighter bound.
            with contextlib.suppress(Exception):
                results = self._wide(self._inputs, name, lambda values: rounded(values, bits))
        return [rounded(r, bits) if r.dtype.kind in "fc" else r for r in results]

    def nearby(self, distance: float) -> Iterator[list[Array]]:
        """The truth for inputs that are off by that fraction, which shows the near ties."""
        for seed in range(3 * (self.truth is not self.as_written)):
            for sign in (1, -1):
                rng, reach = self.xp.random.default_rng(self._seed + seed), 2 * sign * distance

                def move(values: Array, rng: Any = rng, reach: float = reach) -> Array:
                    noise = rng.random(values.size).reshape(values.shape) - 0.5
                    return values * (1 + reach * noise)

                with contextlib.suppress(Exception):
                    yield self._wide(self._inputs, WIDEST, move)

    def redrawn(self) -> Iterator[tuple[list[Array], list[Array]]]:
        """The truth, and the result as written, for the same values in other orders."""
        if not (any(self._shuffles) and self.has_truth):
            return
        is_large = sum(array.nbytes for array in self._inputs if array is not None) > _LARGE_BYTES
        rng = np.random.default_rng(self._seed)
        for _ in range(_REDRAWS // 2 if is_large else _REDRAWS):
            with contextlib.suppress(Exception):
                inputs = [
                    self.xp.roll(x, int(rng.integers(1, max(2, x.size)))) if shuffles else x
                    for x, shuffles in zip(self._inputs, self._shuffles, strict=True)
                ]
                yield self._wide(inputs, WIDEST), self._evaluate(inputs, AS_WRITTEN)

"""Judging a reference's results in parts, where they would not fit in memory as float64.

A part is a span of the first axis. If the rows of the results depend only on the same rows of some
inputs, as a batch's do, the reference runs in float64 on those rows alone, when they are judged.
"""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Sequence
from dataclasses import replace

from kernelmark.model.formats import Array
from kernelmark.model.signature import Signature
from kernelmark.ops.compute import WHOLE_ELEMENTS, Compute
from kernelmark.ops.expected import Expected, derived
from kernelmark.ops.numbers import widened
from kernelmark.ops.reference_runs import AS_WRITTEN, WIDEST, Evaluate, ReferenceRuns, as_float64

# The output whose rows they are, or None for all the outputs; and the rows, or None for the whole.
Part = tuple[int | None, slice | None]

_WHOLE: Part = (None, None)
_PARTS_IN_WHOLE = 8
_SAMPLE = 4096


def _elements(signature: Signature) -> int:
    return sum(tensor.size for tensor in signature.arrays.values())


def bytes_needed(signature: Signature) -> int:
    """By the judge, beyond the group's buffers."""
    if (elements := _elements(signature)) <= WHOLE_ELEMENTS:
        # It holds the inputs and the results as written and in float64, beside its temporaries.
        return 3 * 8 * elements
    own = sum(tensor.nbytes for tensor in signature.arrays.values())
    return 3 * own // 2 + 3 * 8 * WHOLE_ELEMENTS // _PARTS_IN_WHOLE


class Parts:
    """Of one dataset."""

    def __init__(
        self,
        evaluate: Evaluate,
        signature: Signature,
        inputs: Sequence[Array],
        as_written: list[Array],
        varies: Sequence[bool],
        compute: Compute,
    ) -> None:
        self._evaluate, self._inputs, self._as_written = evaluate, inputs, as_written
        self._tensors, self._varies, self._compute = [*signature.inputs.values()], varies, compute
        self._size, self._most = _elements(signature), compute.whole_elements // _PARTS_IN_WHOLE
        self._is_cut: list[bool] | None = None
        self.lacked_memory = False  # So that the results as written had to stand for the truth.

    def split(self) -> list[Part]:
        if self._size <= self._compute.whole_elements:
            return [_WHOLE]
        self._is_cut = self._independent_rows()
        if self._is_cut:
            return [(None, rows) for rows in self._spans(len(self._as_written[0]), self._size)]
        if sum(result.size for result in self._as_written) <= self._most:
            return [_WHOLE]
        return [
            (number, rows)
            for number, result in enumerate(self._as_written)
            for rows in (self._spans(len(result), result.size) if result.ndim else [None])
        ]

    def _spans(self, rows: int, elements: int) -> list[slice]:
        return self._compute.spans(rows, max(1, rows * self._most // max(1, elements)))

    def _cut(self, is_cut: Sequence[bool], rows: slice) -> list[Array]:
        return [x[rows] if cuts else x for x, cuts in zip(self._inputs, is_cut, strict=True)]

    def _truth_of(self, inputs: Sequence[Array]) -> list[Array]:
        return self._evaluate(as_float64(self._compute.xp, inputs, self._tensors), WIDEST)

    def _independent_rows(self) -> list[bool] | None:
        """Which inputs to cut. Statistics of a batch, however large, show in float64."""
        xp, first = self._compute.xp, self._as_written[0].shape[:1]
        if first < (3,) or any(result.shape[:1] != first for result in self._as_written):
            return None
        alike = [array.shape[:1] == first for array in self._inputs]
        singles = ([n == one for n in range(len(alike))] for one, fits in enumerate(alike) if fits)
        # Rows from the middle, since one's place may count too, as in a causal mask.
        middle = first[0] // 2

        def agree(a: Array, b: Array, share: float) -> bool:
            peak = float(xp.where(xp.isfinite(b), xp.abs(b), 0).max()) if b.size else 0.0
            return a.shape == b.shape and bool(xp.allclose(a, b, 0, share * peak, True))

        for is_cut in filter(any, (alike, *singles)):
            with contextlib.suppress(Exception):
                one = self._truth_of(self._cut(is_cut, slice(middle, middle + 1)))
                two = self._truth_of(self._cut(is_cut, slice(middle - 1, middle + 1)))
                if all(
                    agree(a, b[1:], 1e-10) and agree(b, whole[middle - 1 : middle + 1], 0.05)
                    for a, b, whole in zip(one, two, self._as_written, strict=True)
                ):
                    return is_cut
        return None

    @functools.cached_property
    def _whole_truth(self) -> list[Array] | None:
        try:
            return self._truth_of(self._inputs)
        except Exception as error:
            self.lacked_memory |= isinstance(error, MemoryError)
            return None

    def expect(self, part: Part) -> list[Expected]:
        (output, rows), compute = part, self._compute
        index = () if rows is None else (rows,)
        outputs = range(len(self._as_written)) if output is None else [output]

        def taken(results: Sequence[Array]) -> list[Array]:
            return [widened(compute.xp, results[number][(*index, ...)]) for number in outputs]

        def from_whole(inputs: Sequence[Array], precision: str) -> list[Array]:
            if (truth := self._whole_truth) is None:
                raise LookupError("there is no truth")
            return taken(truth)

        def run(inputs: Sequence[Array], precision: str) -> list[Array]:
            results = self._evaluate(inputs, precision)
            return [widened(compute.xp, r) for r in results] if precision == AS_WRITTEN else results

        evaluate, inputs, varies = run, self._inputs, self._varies
        if output is not None:
            evaluate, inputs, varies = from_whole, list(map(_sample, inputs)), ()
        elif self._is_cut and rows:
            inputs = self._cut(self._is_cut, rows)
        runs = ReferenceRuns(
            evaluate, inputs, self._tensors, compute, taken(self._as_written), varies
        )
        self.lacked_memory |= runs.lacked_memory
        return [replace(expected, index=index) for expected in derived(runs, outputs)]


def _sample(array: Array) -> Array:
    """Enough to show the kind of its values."""
    return array[(*[0] * (array.ndim - 1), slice(_SAMPLE))] if array.ndim and array.size else array

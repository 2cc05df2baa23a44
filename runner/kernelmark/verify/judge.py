"""Judging an array, element by element, against a float64 reference and its error bound."""

import functools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from kernelmark.model.formats import BLOCK, Array, Format
from kernelmark.ops.compute import Compute, Tile
from kernelmark.ops.contract import Accuracy, Mismatch
from kernelmark.ops.matrix import Matrix, block_peaks, code_values, scale_codes

FLOAT32_ROUNDOFF = 2.0**-24
# About a hundred float32 roundings; no careful kernel with a float32 output comes near it.
INACCURATE_ABOVE = 1e-5


def relative_error(error: float, exact: float) -> float:
    """Where the exact result is zero, the absolute error stands in."""
    return error / exact if exact else error


def squared_errors(xp: Any, actual: Array, exact: Array) -> tuple[float, float]:
    """The sums of the squares of the errors and of the exact values, where both are finite."""
    error = actual - exact
    if not math.isfinite(squared_error := float((error * error).sum())):
        finite = xp.isfinite(error)
        error, exact = xp.where(finite, error, 0), xp.where(finite, exact, 0)
        squared_error = float((error * error).sum())
    return squared_error, float((exact * exact).sum())


def pooled_error(parts: Sequence[tuple[float, float]]) -> float:
    return relative_error(*(math.sqrt(math.fsum(squares)) for squares in zip(*parts, strict=True)))


def first_false(xp: Any, passed: Array) -> tuple[int, ...] | None:
    if passed.all():
        return None
    flat = int(xp.argmin(passed.ravel()))
    return tuple(int(index) for index in np.unravel_index(flat, passed.shape))


def wrong_element(index: Sequence[int], expected: object, actual: object) -> Mismatch:
    place = index[0] if len(index) == 1 else list(index)
    where = f"first bad index {place}: " if index else ""
    return Mismatch(f"{where}expected {expected}, actual {actual}")


@functools.cache
def _rounding_intervals(format: Format, xp: Any) -> tuple[Array, Array]:
    """For each code, the least and the greatest number that rounds to it. NaN for a NaN code."""
    values = code_values(format)
    ladder = np.unique(values[~np.isnan(values)])
    rungs = ladder.copy()
    if np.isinf(rungs[-1]):
        # Overflow starts half a step above the largest finite value.
        rungs[-1] = 2 * rungs[-2] - rungs[-3]
        rungs[0] = -rungs[-1]
    edges = np.concatenate(([-np.inf], (rungs[:-1] + rungs[1:]) / 2, [np.inf, np.nan]))
    rank = np.searchsorted(ladder, values)
    least = np.where(np.isnan(values), np.nan, edges[rank])
    return xp.asarray(least), xp.asarray(edges[rank + 1])


@dataclass(frozen=True)
class Expected:
    exact: Array
    # Bounds the error before the output is rounded, in units of the arithmetic's roundoff.
    sensitivity: Array | float = 0.0


@dataclass(frozen=True)
class Arithmetic:
    roundoff: float = FLOAT32_ROUNDOFF
    underflow: float = 0.0  # An absolute error on top.


class MatrixReference:
    """Holds each output to the rounding of some number within the bound of the exact result."""

    def __init__(
        self,
        compute: Compute,
        shape: tuple[int, ...],
        expect: Callable[[Tile], Expected],
        scale_rounding: str = "floor",
    ) -> None:
        self._shape = shape
        self._scale_rounding = scale_rounding
        tiles = compute.tiles(math.prod(shape[:-1]), shape[-1])
        self._expectations = compute.remembering(expect, tiles)

    def judge(self, output: Matrix, arithmetic: Arithmetic) -> Accuracy:
        relative = pooled_error(
            self._expectations.map(
                lambda tile, expected: self._judge_tile(
                    output.tile(tile), expected, arithmetic, tile
                )
            )
        )
        # Correct rounding alone stays under one roundoff, but for what saturates or underflows.
        rounding_error = 2.0 ** -(output.format.mantissa_bits + 1)
        return Accuracy(relative, relative > max(rounding_error, INACCURATE_ABOVE))

    def _judge_tile(
        self, output: Matrix, expected: Expected, arithmetic: Arithmetic, tile: Tile
    ) -> tuple[float, float]:
        xp, exact = output.xp, expected.exact
        bound = expected.sensitivity * arithmetic.roundoff + arithmetic.underflow
        actual = output.values()
        if output.format.scaling == "block":
            self._judge_scales(output, exact, bound, tile)
        if output.format.bits == 32:
            passed = xp.abs(actual - exact) <= bound
        else:
            passed = self._rounds_to(output, exact - bound, exact + bound, tile)
        if not passed.all():
            passed |= self._special_values_agree(output, actual, exact)
            if bad := first_false(xp, passed):
                raise wrong_element(
                    self._index(tile, *bad), f"{float(exact[bad]):.9g}", f"{float(actual[bad]):.9g}"
                )
        return squared_errors(xp, actual, exact)

    def _rounds_to(self, output: Matrix, low: Array, high: Array, tile: Tile) -> Array:
        codes = output.unpacked()
        if codes.shape[1] > output.width and (
            bad := first_false(output.xp, codes[:, output.width :] == 0)
        ):
            raise Mismatch(f"the padding of row {tile[0].start + bad[0]} is not zero")
        codes = codes[:, : output.width].astype(np.intp)
        least, greatest = (
            edges.take(codes) for edges in _rounding_intervals(output.format, output.xp)
        )
        if output.format.scaling:
            factors = output.factors()
            least, greatest = least * factors, greatest * factors
        return (least <= high) & (low <= greatest)

    def _special_values_agree(self, output: Matrix, actual: Array, exact: Array) -> Array:
        xp = output.xp
        overflowed = xp.isinf(actual) & (actual == exact.astype(np.float32))
        # A NaN scale has been checked already, and makes its whole block NaN.
        in_nan_block = xp.isnan(output.factors()) if output.format.scaling == "block" else False
        return overflowed | (xp.isnan(actual) & xp.isnan(exact)) | in_nan_block

    def _judge_scales(self, output: Matrix, exact: Array, bound: Array, tile: Tile) -> None:
        xp = output.xp
        magnitudes = xp.abs(exact)
        lowest, highest = (
            scale_codes(xp, output.format, block_peaks(xp, edge), self._scale_rounding)
            for edge in (xp.maximum(magnitudes - bound, 0), magnitudes + bound)
        )
        if bad := first_false(xp, (lowest <= output.scales) & (output.scales <= highest)):
            raise Mismatch(
                f"the block scale at index {self._index(tile, bad[0], bad[1] * BLOCK)}: "
                f"expected {int(highest[bad])}, actual {int(output.scales[bad])}"
            )

    def _index(self, tile: Tile, row: int, column: int) -> list[int]:
        return [tile[0].start + row, tile[1].start + column][-len(self._shape) :]

"""Which elements of an output meet each kind of tolerance."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from kernelmark.model.errors import Mismatch
from kernelmark.model.formats import BLOCK, Array, Format
from kernelmark.ops.expected import RoundedFrom
from kernelmark.ops.matrix import Matrix, block_peaks, code_values, scale_codes


def first_false(xp: Any, passed: Array) -> tuple[int, ...] | None:
    if passed.all():
        return None
    flat = int(xp.argmin(passed.ravel()))
    return tuple(int(index) for index in np.unravel_index(flat, passed.shape))


def _both_nan(xp: Any, actual: Array, exact: Array) -> Array:
    return xp.isnan(actual) & xp.isnan(exact)


def within(xp: Any, actual: Array, exact: Array, bound: Array | float) -> Array:
    passed = actual == exact
    if passed.all():
        return passed
    if xp.result_type(actual, exact).kind in "biu":
        # Not a plain difference, which could overflow or wrap below zero.
        high, low = xp.maximum(actual, exact), xp.minimum(actual, exact)
        return high.astype(np.uint64) - low.astype(np.uint64) <= bound
    distance = xp.abs(actual - exact)
    return passed | (xp.isfinite(distance) & (distance <= bound)) | _both_nan(xp, actual, exact)


def one_of(xp: Any, actual: Array, arrays: Sequence[Array]) -> Array:
    bits = f"u{actual.itemsize}"
    passed = actual.view(bits) == arrays[0].view(bits)
    if not passed.all():
        for array in arrays:
            passed |= (actual.view(bits) == array.view(bits)) | _both_nan(xp, actual, array)
    return passed


@functools.cache
def _rounding_intervals(format: Format, xp: Any) -> tuple[Array, Array]:
    """For each code, the least and the greatest number that rounds to it. NaN for a NaN code."""
    values = code_values(format)
    ordered = np.unique(values[~np.isnan(values)])
    steps = ordered.copy()
    if np.isinf(steps[-1]):
        # Overflow starts half a step above the largest finite value.
        steps[-1] = 2 * steps[-2] - steps[-3]
        steps[0] = -steps[-1]
    edges = np.concatenate(([-np.inf], (steps[:-1] + steps[1:]) / 2, [np.inf, np.nan]))
    rank = np.searchsorted(ordered, values)
    least = np.where(np.isnan(values), np.nan, edges[rank])
    return xp.asarray(least), xp.asarray(edges[rank + 1])


def rounded_from(
    output: Matrix, actual: Array, exact: Array, tolerance: RoundedFrom, corner: Sequence[int]
) -> Array:
    """`corner` is where this tile starts. Raises Mismatch for a wrong scale or padding."""
    xp, bound = output.xp, tolerance.bound
    if output.format.scaling == "block":
        _check_scales(output, exact, tolerance, corner)
    if output.format.bits == 32:
        passed = xp.abs(actual - exact) <= bound
    else:
        passed = _rounds_to(output, exact - bound, exact + bound, corner)
    if not passed.all():
        passed |= xp.isinf(actual) & (actual == exact.astype(np.float32))
        passed |= _both_nan(xp, actual, exact)
        if output.format.scaling == "block":
            # A NaN scale has been checked already, and makes its whole block NaN.
            passed |= xp.isnan(output.factors())
    return passed


def _rounds_to(output: Matrix, low: Array, high: Array, corner: Sequence[int]) -> Array:
    codes = output.unpacked()
    if codes.shape[1] > output.width and (
        bad := first_false(output.xp, codes[:, output.width :] == 0)
    ):
        raise Mismatch(f"the padding of row {corner[0] + bad[0]} is not zero")
    codes = codes[:, : output.width].astype(np.intp)
    least, greatest = (edges.take(codes) for edges in _rounding_intervals(output.format, output.xp))
    if output.format.scaling:
        factors = output.factors()
        least, greatest = least * factors, greatest * factors
    return (least <= high) & (low <= greatest)


def _check_scales(
    output: Matrix, exact: Array, tolerance: RoundedFrom, corner: Sequence[int]
) -> None:
    xp, magnitudes = output.xp, output.xp.abs(exact)
    lowest, highest = (
        scale_codes(xp, output.format, block_peaks(xp, edge), tolerance.scale_rounding)
        for edge in (xp.maximum(magnitudes - tolerance.bound, 0), magnitudes + tolerance.bound)
    )
    if bad := first_false(xp, (lowest <= output.scales) & (output.scales <= highest)):
        raise Mismatch(
            f"the block scale at index {[corner[0] + bad[0], corner[1] + bad[1] * BLOCK]}: "
            f"expected {int(highest[bad])}, actual {int(output.scales[bad])}"
        )

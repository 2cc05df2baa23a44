"""Kinds of random data. Each shows faults that another hides."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from kernelmark.model import dtypes
from kernelmark.model.formats import Array
from kernelmark.ops.compute import Compute
from kernelmark.ops.numbers import encoded, values_per_item

# Takes the array library, a generator, the flat indices to make values for, and a row's length.
Draw = Callable[[Any, Any, slice, int], Array]

_FEW = 12
_MOST_RESAMPLED = 1 << 24


def normal(xp: Any, rng: Any, span: slice, width: int) -> Array:
    return rng.standard_normal(span.stop - span.start)


def uniform(low: float, high: float) -> Draw:
    return lambda xp, rng, span, width: low + (high - low) * rng.random(span.stop - span.start)


def chance(share: float) -> Draw:
    return lambda xp, rng, span, width: rng.random(span.stop - span.start) < share


def _large(xp: Any, rng: Any, span: slice, width: int) -> Array:
    return 30 * normal(xp, rng, span, width)


def _rows_of_other_scales(xp: Any, rng: Any, span: slice, width: int) -> Array:
    """From 1/16 to 8, and off centre, so that no mean or variance can be assumed."""
    rows = (places := xp.arange(span.start, span.stop)) // width
    # A row's last element is the one that kernels drop, so it is made to matter.
    powers = rows * 3 % 8 - 4 + 2 * (places % width == width - 1)
    return (normal(xp, rng, span, width) + 0.5) * 2.0**powers


def _negative_and_zero_rows(xp: Any, rng: Any, span: slice, width: int) -> Array:
    """For a maximum that starts at zero or spans rows, and a division with no guard."""
    rows, values = xp.arange(span.start, span.stop) // width % 4, normal(xp, rng, span, width)
    return xp.where(rows == 0, -1 - 8 * xp.abs(values), 30 * values * (rows != 2))


def _signs(xp: Any, rng: Any, span: slice, width: int) -> Array:
    return (rng.random(span.stop - span.start) < 0.5) * 2.0 - 1


NORMAL = "standard normal data"
SIGNS = "ones of both signs"
FLOAT_KINDS: dict[str, Draw] = {
    NORMAL: normal,
    "normal data times 30": _large,
    "rows of different scales": _rows_of_other_scales,
    "rows that are all negative or all zero": _negative_and_zero_rows,
    SIGNS: _signs,
}


def resampled(values: Array) -> Draw:
    """Values picked from these, but for zeros, which are often a pattern to be kept."""
    flat = values.reshape(-1).real
    flat = flat[:: flat.size // _MOST_RESAMPLED | 1]
    pool = flat[flat != 0] if flat.any() else flat

    def draw(xp: Any, rng: Any, span: slice, width: int) -> Array:
        return pool[(rng.random(span.stop - span.start) * len(pool)).astype(np.int64)]

    return draw


def any_bits(dtype_name: str) -> Draw:
    """Integers from the whole range of the type."""

    def draw(xp: Any, rng: Any, span: slice, width: int) -> Array:
        halves = rng.integers(0, 1 << 32, 2 * (span.stop - span.start), dtype=np.int64)
        return (halves[::2] << 32 | halves[1::2]).astype(f"i{dtypes.item_bytes(dtype_name)}")

    return draw


def write(array: Array, dtype_name: str, draw: Draw, compute: Compute, stream: int) -> None:
    """Into a contiguous array, rounding down for integers."""
    xp, flat, kind = compute.xp, array.reshape(-1), dtypes.kind_of(dtype_name)
    per_item, width = values_per_item(dtype_name), max(1, math.prod(array.shape[-1:]))

    def write_span(span: slice, rng: Any) -> None:
        wanted = slice(span.start * per_item, span.stop * per_item)
        values = draw(xp, rng, wanted, width)
        if kind == "complex":
            values = values + 1j * draw(xp, rng, wanted, width)
        elif kind == "integer" and values.dtype.kind == "f":
            values = xp.floor(values).astype(np.int64)
        elif dtype_name.endswith("fnu"):  # A type with no sign.
            values = xp.abs(values)
        flat[span] = encoded(values, dtype_name)

    compute.generate(write_span, compute.spans(flat.size), stream)


def _prime_from(start: int, end: int) -> int:
    """Or `start`, if there is none before `end`."""
    primes = (n for n in range(start, end) if all(n % d for d in range(2, math.isqrt(n) + 1)))
    return next(primes, start)


def change_a_few(array: Array, seed: int, values: Array | None = None) -> None:
    """Gives some elements, none of them near an end, the values of others.

    With its `values` in a type that can be compared, zeros stay zeros.
    """
    rng, size = np.random.default_rng(seed), array.size
    # A sample of every kth element holds no prime index but k, so it cannot notice by luck.
    targets = [_prime_from(int(at), size) for at in rng.integers(size // 3, size - size // 3, _FEW)]
    for target, source in zip(targets, rng.integers(0, size, _FEW), strict=True):
        to, of = (tuple(map(int, np.unravel_index(at, array.shape))) for at in (target, source))
        if values is None or values[to] != 0:
            array[to] = array[of]

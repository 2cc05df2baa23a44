"""Matrices in any format, as array code on ml_dtypes' tables. Shares nothing with the C++."""

from __future__ import annotations

import functools
import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from kernelmark.model.formats import BLOCK, Array, Format, blocks
from kernelmark.ops.compute import Tile
from kernelmark.ops.numbers import values_of

NAN_SCALE = 255


@functools.cache
def code_values(format: Format, xp: Any = np, dtype: Any = np.float64) -> Array:
    """The value of every code of a format of at most 16 bits."""
    codes = np.arange(1 << format.bits, dtype=np.uint16 if format.bits == 16 else np.uint8)
    with np.errstate(invalid="ignore"):
        return xp.asarray(codes.view(format.element).astype(dtype))


@functools.cache
def _codes_by_upper_half(format: Format, xp: Any) -> Array:
    """The saturated code for each upper half of a float32. ml_dtypes itself does not saturate."""
    values = (np.arange(1 << 16, dtype=np.uint32) << 16).view(np.float32)
    with np.errstate(invalid="ignore"):
        codes = np.clip(values, -format.largest, format.largest).astype(format.element)
    return xp.asarray(codes.view(np.uint8))


@functools.cache
def _scale_values(xp: Any, dtype: Any) -> Array:
    return xp.asarray(np.append(2.0 ** np.arange(-127, 128), np.nan).astype(dtype))


def scale_codes(xp: Any, format: Format, peaks: Array, rounding: str) -> Array:
    """The MX scale byte of blocks whose largest magnitudes are `peaks`."""
    top_fraction, top_exponent = math.frexp(format.largest)
    fractions, exponents = xp.frexp(peaks)
    if rounding == "ceil":
        exponents = exponents + (fractions > top_fraction)
    codes = xp.where(peaks == 0, 0, xp.clip(exponents - top_exponent + 127, 0, 254))
    codes = xp.where(xp.isinf(peaks), 254, codes)
    return xp.where(xp.isnan(peaks), NAN_SCALE, codes).astype(np.uint8)


def padded(xp: Any, values: Array, width: int) -> Array:
    if values.shape[1] == width:
        return values
    wider = xp.zeros((len(values), width), values.dtype)
    wider[:, : values.shape[1]] = values
    return wider


def block_peaks(xp: Any, magnitudes: Array) -> Array:
    whole = padded(xp, magnitudes, blocks(magnitudes.shape[1]) * BLOCK)
    return whole.reshape(len(whole), -1, BLOCK).max(axis=2)


@dataclass(frozen=True)
class Matrix:
    """A view of two-dimensional `codes` and their scales."""

    xp: Any
    format: Format
    codes: Array
    scales: Array
    width: int

    def tile(self, tile: Tile) -> Matrix:
        """The tile must start on a block boundary."""
        rows, columns = tile
        start, stop = map(self.format.row_length, (columns.start, columns.stop))
        scales = self.scales
        if self.format.scaling == "block":
            scales = scales[rows, blocks(columns.start) : blocks(columns.stop)]
        width = columns.stop - columns.start
        return Matrix(self.xp, self.format, self.codes[rows, start:stop], scales, width)

    def unpacked(self) -> Array:
        """One unsigned code for each value, and then any padding."""
        if self.format.bits != 4:
            return self.codes.view(f"u{self.format.bits // 8}")
        nibbles = self.xp.stack((self.codes & 15, self.codes >> 4), axis=2)
        return nibbles.reshape(len(nibbles), -1)

    def factors(self, dtype: Any = np.float64) -> Array:
        """What each code's value is multiplied by."""
        if self.format.scaling != "block":
            return self.scales.astype(dtype) if self.format.scaling else 1.0
        per_block = _scale_values(self.xp, dtype).take(self.scales)
        shape = (*per_block.shape, BLOCK)
        spread = self.xp.broadcast_to(per_block[:, :, None], shape).reshape(len(per_block), -1)
        return spread[:, : self.width]

    def values(self, dtype: Any = np.float64) -> Array:
        if not self.format.scaling:
            return values_of(self.xp, self.codes, self.format.element_name, dtype)
        table = code_values(self.format, self.xp, dtype)
        return table.take(self.unpacked()[:, : self.width]) * self.factors(dtype)

    def assign(self, values: Array, scale_rounding: str = "floor") -> None:
        """Rounds float32 `values` into the codes. Block scales are set; a tensor scale is used."""
        xp, format = self.xp, self.format
        if not format.scaling:
            self.codes[...] = values.astype(format.storage, copy=False)
            return
        if format.scaling == "block":
            peaks = block_peaks(xp, xp.abs(values))
            self.scales[...] = scale_codes(xp, format, peaks, scale_rounding)
        bits = (values / self.factors(np.float32)).view(np.uint32)
        # Whether anything follows the upper half is all that rounding needs to know of the lower.
        codes = _codes_by_upper_half(format, xp).take(bits >> 16 | (bits << 16 != 0))
        if format.bits == 4:
            codes = padded(xp, codes, 2 * self.codes.shape[1])
            codes = codes[:, ::2] | codes[:, 1::2] << 4
        self.codes[...] = codes

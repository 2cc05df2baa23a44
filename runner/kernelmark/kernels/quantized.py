"""Arrays in the scaled formats, and conversion to and from them."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from kernelmark.kernels.launch import Launch, float_format
from kernelmark.model import values
from kernelmark.model.formats import FLOAT32, FORMATS, NO_FORMAT, SCALE_ROUNDINGS, Array, Format

_read_format = values.Choice(*FORMATS)
_read_rounding = values.Choice(*SCALE_ROUNDINGS)


@dataclass(frozen=True, eq=False)
class Quantized:
    """An array of `shape`, whose values are those of its codes times their scales.

    `codes` holds bytes, with the even element of a 4-bit pair in the low nibble. `scales` is one
    float32 for `fp8` and `fp4`, and a byte for each 32 values of a row for `mxfp8` and `mxfp4`.
    """

    codes: Array
    scales: Array
    format: str
    shape: tuple[int, ...]

    def dequantize(self, *, out: Array = None, threads: int | None = None) -> Array:
        """The values, as float32."""
        launch, source, shape = begin_rowwise(self)
        launch.skip_input()
        launch.skip_input()
        out = launch.write(out, "out", FLOAT32, shape)
        launch.run("convert", None, threads, rowwise_ints(shape, source, FORMATS["fp32"]))
        return out


def begin_rowwise(x: Array | Quantized) -> tuple[Launch, Format, tuple[int, ...]]:
    """A launch that holds the codes and scales of `x`, with its format and shape."""
    launch = Launch(x.codes if isinstance(x, Quantized) else x)
    shape = tuple(x.shape)
    if not shape:
        raise ValueError("x must have at least one dimension")
    if not isinstance(x, Quantized):
        launch.skip_input()
        return launch, float_format(launch.dtype, "x"), shape
    format = FORMATS[_read_format(x.format)]
    codes = format.codes(shape)
    if launch.dtype != codes.dtype:
        raise TypeError(f"{x.format} codes must be {codes.dtype}, not {launch.dtype}")
    if launch.shape != codes.shape:
        raise ValueError(f"codes must have shape {codes.shape}, not {tuple(launch.shape)}")
    if scales := format.scales(shape):
        launch.read(x.scales, "scales", scales.dtype, scales.shape)
    else:
        launch.skip_input()
    return launch, format, shape


def rowwise_ints(
    shape: tuple[int, ...],
    source: Format,
    target: Format,
    bias: int = NO_FORMAT,
    scale_rounding: str = "floor",
) -> tuple[int, ...]:
    rounds_up = int(_read_rounding(scale_rounding) == "ceil")
    return math.prod(shape[:-1]), shape[-1], source.id, target.id, bias, rounds_up


def write_quantized(
    launch: Launch, format: Format, shape: tuple[int, ...], scale: float, out: Quantized | None
) -> Quantized:
    """Adds the last input and the outputs. Only a tensor-scaled format uses `scale`."""
    if out is not None and not isinstance(out, Quantized):
        raise TypeError(f"out must be a Quantized, for {format.name}")
    if out is not None and (out.format, tuple(out.shape)) != (format.name, shape):
        raise ValueError(f"out must be {format.name} of shape {shape}")
    given_codes, scales = (out.codes, out.scales) if out else (None, None)
    if format.scaling == "tensor":
        scales = launch.give(scale, scales, "out.scales")
    layout = format.codes(shape)
    codes = launch.write(given_codes, "out.codes", layout.dtype, layout.shape)
    if format.scaling == "block" and (blocks := format.scales(shape)):
        scales = launch.write(scales, "out.scales", blocks.dtype, blocks.shape)
    return out or Quantized(codes, scales, format.name, shape)


def check_scale(scale: float) -> float:
    tiny, largest = 2.0**-126, 2.0**126
    if not tiny <= float(scale) <= largest:
        raise ValueError(f"a scale must be from {tiny:.3g} to {largest:.3g}, not {scale}")
    return float(scale)


def _peak(launch: Launch, x: Array, keeps_nan: bool) -> float:
    """The largest finite magnitude; or NaN, if `x` has one and the codes could not keep it."""
    if launch.size == 0:
        return 0.0
    # As integers, magnitudes have the same order, and every library is quick on them.
    integer = np.dtype(f"i{launch.dtype.itemsize}")
    infinity = int(np.array(np.inf, launch.dtype).view(integer))
    magnitudes = launch.library.view(x, integer) & int(np.iinfo(integer).max)
    peak = int(magnitudes.max())
    if peak > infinity and not keeps_nan:
        return math.nan
    if peak >= infinity:
        peak = int((magnitudes * (magnitudes < infinity)).max())
    return float(np.array(peak, integer).view(launch.dtype))


def quantize(
    x: Array,
    format: str,
    scale_rounding: str = "floor",
    *,
    scale: float | None = None,
    out: Quantized | None = None,
    kernel: str | None = None,
    threads: int | None = None,
) -> Quantized:
    """Rounds `x` to nearest, ties to even, saturating. Blocks run along the last axis.

    The `scale` of `fp8` and `fp4` defaults to the largest finite magnitude over the format's.
    """
    target = FORMATS[_read_format(format)]
    launch, source, shape = begin_rowwise(x)
    if source.scaling:
        raise TypeError("x is quantized already; dequantize it first")
    launch.skip_input()
    if target.scaling != "tensor":
        if scale is not None:
            raise ValueError(f"{target.name} takes no scale")
        scale = 1.0
    elif scale is None:
        peak = _peak(launch, x, keeps_nan=target.bits == 8)
        scale = max(peak / target.largest, 2.0**-149) if peak else 1.0
    else:
        scale = check_scale(scale)
    result = write_quantized(launch, target, shape, scale, out)
    ints = rowwise_ints(shape, source, target, scale_rounding=scale_rounding)
    launch.run("convert", kernel, threads, ints)
    return result

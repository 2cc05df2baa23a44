"""The formats and SwiGLU written out plainly on ml_dtypes, apart from the package's own code."""

import math

import ml_dtypes
import numpy as np

from kernelmark.kernels import Quantized

FLOATS = {"fp32": np.float32, "fp16": np.float16, "bf16": ml_dtypes.bfloat16}
E4M3, E2M1 = ml_dtypes.float8_e4m3fn, ml_dtypes.float4_e2m1fn
SCALED = {"fp8": E4M3, "fp4": E2M1, "mxfp8": E4M3, "mxfp4": E2M1}


def largest(format):
    return float(ml_dtypes.finfo(SCALED[format]).max)


def scale_byte(peak, format, rounding):
    if math.isnan(peak):
        return 255
    if peak in (0, math.inf):
        return 0 if peak == 0 else 254
    if rounding == "floor":
        exponent = math.floor(math.log2(peak)) - (8 if format == "mxfp8" else 2)
    else:
        exponent = math.ceil(math.log2(peak / largest(format)))
    return min(max(exponent + 127, 0), 254)


def _block_factors(scales, width):
    factors = np.where(scales == 255, np.nan, 2.0 ** (scales.astype(int) - 127))
    return np.repeat(factors, 32, axis=-1)[..., :width]


def quantize(x, format, rounding="floor", scale=None):
    """Of a two-dimensional array."""
    if format in FLOATS:
        return x.astype(FLOATS[format])
    x, (rows, width) = x.astype(np.float32), x.shape
    if format.startswith("mx"):
        peaks = [[np.abs(row[at : at + 32]).max() for at in range(0, width, 32)] for row in x]
        scales = [[scale_byte(float(peak), format, rounding) for peak in row] for row in peaks]
        scales = np.array(scales, np.uint8).reshape(rows, -(-width // 32))
        scaled = x / _block_factors(scales, width)
    else:
        scales = np.array(
            scale or np.abs(x).max(initial=0) / np.float64(largest(format)) or 1, "f4"
        )
        scaled = x / scales
    top = largest(format)
    codes = np.clip(scaled, -top, top).astype(np.float32).astype(SCALED[format]).view(np.uint8)
    if format.endswith("4"):
        codes = np.pad(codes, ((0, 0), (0, -width % (32 if format == "mxfp4" else 2))))
        codes = codes[:, ::2] | codes[:, 1::2] << 4
    return Quantized(codes, scales, format, x.shape)


def values(x):
    if not isinstance(x, Quantized):
        return x.astype(np.float64)
    codes, width = x.codes, x.shape[-1]
    if x.format.endswith("4"):
        pairs = np.stack((codes & 15, codes >> 4), axis=-1)
        codes = pairs.reshape(*codes.shape[:-1], 2 * codes.shape[-1])[..., :width]
    factors = _block_factors(x.scales, width) if x.format.startswith("mx") else x.scales
    return np.ascontiguousarray(codes).view(SCALED[x.format]).astype(np.float64) * factors


def swiglu(x, bias=None, alpha=1.702, limit=7.0):
    total = values(x) + (0 if bias is None else values(bias))
    gate, linear = np.minimum(total[..., ::2], limit), np.clip(total[..., 1::2], -limit, limit)
    return gate / (1 + np.exp(-alpha * gate)) * (linear + 1)


def every_value(format):
    return np.arange(1 << 16, dtype=np.uint16).view(FLOATS[format])


def assert_same(actual, expected):
    """Equal in type, value and the sign of zero; NaNs by class."""
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    actual, expected = actual.astype(np.float64), expected.astype(np.float64)
    np.testing.assert_array_equal(actual, expected)
    numbers = ~np.isnan(expected)
    np.testing.assert_array_equal(np.signbit(actual[numbers]), np.signbit(expected[numbers]))

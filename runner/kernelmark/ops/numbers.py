"""Reading and writing the values of arrays of any element type, with NumPy or CuPy."""

from typing import Any

import numpy as np

from kernelmark.model import dtypes
from kernelmark.model.formats import Array

_CAST_AT_ONCE = 1 << 26


def values_of(xp: Any, array: Array, dtype_name: str, real: Any = np.float64) -> Array:
    """Floats as `real`, complex numbers as complex128, and integers in a type of NumPy's own."""
    kind = dtypes.kind_of(dtype_name)
    if kind == "complex":
        return array.astype(np.complex128, copy=False)
    if kind != "float":
        return array if dtypes.is_numpys_own(array.dtype.name) else array.astype(np.int8)
    if dtype_name == dtypes.FLOAT4_PAIRS:
        pairs = xp.stack((array & 15, array >> 4), axis=-1).reshape(*array.shape[:-1], -1)
        array = pairs.view(dtypes.dtype_named("float4_e2m1fn"))
    elif dtype_name == "bfloat16":
        array = xp.asarray(array.view(np.uint16).astype(np.uint32) << 16).view(np.float32)
    if xp is np or (array.dtype, real) != (np.float32, np.float64):
        return array.astype(real, copy=False)
    if array.size > _CAST_AT_ONCE:
        flat, result = array.reshape(-1), xp.empty(array.size, real)
        for span in (slice(at, at + _CAST_AT_ONCE) for at in range(0, flat.size, _CAST_AT_ONCE)):
            result[span] = values_of(xp, flat[span], "float32")
        return result.reshape(array.shape)
    result = array.astype(real)
    # CuPy flushes float32 subnormals to zero, in casts too.
    magnitudes = array.view(np.int32) & 0x7FFFFFFF
    return xp.where(magnitudes < 1 << 23, xp.copysign(magnitudes * 2.0**-149, result), result)


def compact_values(xp: Any, array: Array, dtype_name: str) -> Array:
    """As `values_of`, but in float32 where that is exact, which needs no copy of such an array."""
    return values_of(xp, array, dtype_name, np.float32 if array.itemsize <= 4 else np.float64)


def widened(xp: Any, values: Array) -> Array:
    """What `compact_values` gave, as `values_of` would have."""
    return values_of(xp, values, "float32") if values.dtype == np.float32 else values


def values_per_item(dtype_name: str) -> int:
    return 2 if dtype_name == dtypes.FLOAT4_PAIRS else 1


def encoded(values: Array, dtype_name: str) -> Array:
    """The reverse of `values_of`, rounding as the type's own cast does."""
    if dtype_name != dtypes.FLOAT4_PAIRS:
        return values.astype(dtypes.dtype_named(dtype_name), copy=False)
    codes = encoded(values, "float4_e2m1fn").view(np.uint8)
    return codes[..., ::2] | codes[..., 1::2] << 4

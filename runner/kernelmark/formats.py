"""Number formats, and their layout in memory."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import ml_dtypes
import numpy as np
from numpy.typing import DTypeLike

Array = Any  # From NumPy, CuPy or torch.
DType = np.dtype[Any]

BLOCK = 32
BFLOAT16: DType = np.dtype(ml_dtypes.bfloat16)
UINT8: DType = np.dtype(np.uint8)
FLOAT32: DType = np.dtype(np.float32)
SCALE_ROUNDINGS = ("floor", "ceil")


@dataclass(frozen=True)
class Tensor:
    """The type and shape of one buffer."""

    dtype: DType
    shape: tuple[int, ...]

    def __init__(self, dtype: DTypeLike, shape: int | Sequence[int]) -> None:
        object.__setattr__(self, "dtype", np.dtype(dtype))
        object.__setattr__(self, "shape", (shape,) if isinstance(shape, int) else tuple(shape))

    @property
    def nbytes(self) -> int:
        return self.dtype.itemsize * math.prod(self.shape)


@dataclass(frozen=True)
class Format:
    name: str
    id: int  # km_format in kernelmark.h.
    element: Any  # The NumPy or ml_dtypes type of one value.
    bits: int
    scaling: Literal["tensor", "block"] | None = None

    @property
    def largest(self) -> float:
        return float(ml_dtypes.finfo(self.element).max)

    @property
    def storage(self) -> DType:
        return UINT8 if self.scaling else np.dtype(self.element)

    def row_length(self, width: int) -> int:
        """How many items of `storage` hold a row of `width` values."""
        if self.bits != 4:
            return width
        return blocks(width) * BLOCK // 2 if self.scaling == "block" else (width + 1) // 2

    def codes(self, shape: tuple[int, ...]) -> Tensor:
        return Tensor(self.storage, (*shape[:-1], self.row_length(shape[-1])))

    def scales(self, shape: tuple[int, ...]) -> Tensor | None:
        if self.scaling == "block":
            return Tensor(UINT8, (*shape[:-1], blocks(shape[-1])))
        return Tensor(FLOAT32, ()) if self.scaling else None


def blocks(width: int) -> int:
    return -(-width // BLOCK)


FORMATS = {
    format.name: format
    for format in (
        Format("fp32", 0, np.float32, 32),
        Format("fp16", 1, np.float16, 16),
        Format("bf16", 2, ml_dtypes.bfloat16, 16),
        Format("fp8", 3, ml_dtypes.float8_e4m3fn, 8, "tensor"),
        Format("fp4", 4, ml_dtypes.float4_e2m1fn, 4, "tensor"),
        Format("mxfp8", 5, ml_dtypes.float8_e4m3fn, 8, "block"),
        Format("mxfp4", 6, ml_dtypes.float4_e2m1fn, 4, "block"),
    )
}
FLOAT_FORMATS = tuple(name for name, format in FORMATS.items() if not format.scaling)
NO_FORMAT = -1

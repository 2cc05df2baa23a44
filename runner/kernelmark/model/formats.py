"""Number formats, and their layout in memory."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from kernelmark.model.dtypes import DType, dtype_named
from kernelmark.model.signature import Tensor

Array = Any  # From NumPy, CuPy or torch.

BLOCK = 32
UINT8: DType = np.dtype(np.uint8)
FLOAT32: DType = np.dtype(np.float32)
SCALE_ROUNDINGS = ("floor", "ceil")


@dataclass(frozen=True)
class Format:
    name: str
    id: int  # km_format in kernelmark.h.
    element_name: str  # The NumPy or ml_dtypes type of one value.
    bits: int
    mantissa_bits: int
    largest: float
    scaling: Literal["tensor", "block"] | None = None

    @property
    def element(self) -> DType:
        return dtype_named(self.element_name)

    @property
    def storage(self) -> DType:
        return UINT8 if self.scaling else self.element

    def row_length(self, width: int) -> int:
        """How many items of `storage` hold a row of `width` values."""
        if self.bits != 4:
            return width
        return blocks(width) * BLOCK // 2 if self.scaling == "block" else (width + 1) // 2

    def codes(self, shape: tuple[int, ...]) -> Tensor:
        return Tensor(
            UINT8 if self.scaling else self.element_name, (*shape[:-1], self.row_length(shape[-1]))
        )

    def scales(self, shape: tuple[int, ...]) -> Tensor | None:
        if self.scaling == "block":
            return Tensor(UINT8, (*shape[:-1], blocks(shape[-1])))
        return Tensor(FLOAT32, ()) if self.scaling else None


def blocks(width: int) -> int:
    return -(-width // BLOCK)


FORMATS = {
    format.name: format
    for format in (
        Format("fp32", 0, "float32", 32, 23, (2 - 2**-23) * 2.0**127),
        Format("fp16", 1, "float16", 16, 10, 65504.0),
        Format("bf16", 2, "bfloat16", 16, 7, (2 - 2**-7) * 2.0**127),
        Format("fp8", 3, "float8_e4m3fn", 8, 3, 448.0, "tensor"),
        Format("fp4", 4, "float4_e2m1fn", 4, 1, 6.0, "tensor"),
        Format("mxfp8", 5, "float8_e4m3fn", 8, 3, 448.0, "block"),
        Format("mxfp4", 6, "float4_e2m1fn", 4, 1, 6.0, "block"),
    )
}
FLOAT_FORMATS = tuple(name for name, format in FORMATS.items() if not format.scaling)
NO_FORMAT = -1

"""What a kernel is called with, and how much work the call is."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from kernelmark.model import dtypes

Scalar = bool | int | float


@dataclass(frozen=True)
class Tensor:
    """The type and shape of one array. The type is NumPy's, ml_dtypes' or torch's, or its name."""

    dtype_name: str
    shape: tuple[int, ...]

    def __init__(self, dtype: Any, shape: int | Sequence[int]) -> None:
        sizes = tuple(map(int, shape)) if isinstance(shape, Sequence) else (int(shape),)
        if min(sizes, default=0) < 0:
            raise ValueError(f"an array cannot have the shape {sizes}")
        object.__setattr__(self, "dtype_name", dtypes.name_of(dtype))
        object.__setattr__(self, "shape", sizes)

    @property
    def dtype(self) -> dtypes.DType:
        return dtypes.dtype_named(self.dtype_name)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        return dtypes.item_bytes(self.dtype_name) * self.size


@dataclass(frozen=True)
class Scaled:
    """Two arrays, by name, that a Python kernel takes as one `Quantized`."""

    codes: str
    scales: str
    format: str
    shape: tuple[int, ...]


@dataclass(frozen=True)
class Signature:
    """Plain data, so that a kernel's process needs none of the operation's code.

    Names are unique across the three mappings. None stands for an array that this case lacks.
    """

    inputs: Mapping[str, Tensor | None] = field(default_factory=dict)
    outputs: Mapping[str, Tensor | None] = field(default_factory=dict)
    scalars: Mapping[str, Scalar] = field(default_factory=dict)
    # What a Python kernel takes, in order.
    arguments: tuple[str | Scaled, ...] = ()
    # The bytes that any kernel must read from each input, and write to each output.
    traffic: Mapping[str, int] = field(default_factory=dict)
    flops: int | None = None
    # For each input that kernels overwrite, the output that it becomes.
    overwritten: Mapping[str, str] = field(default_factory=dict)
    # Python kernels return the one output; native ones store it as a float64.
    returns_number: bool = False

    @property
    def arrays(self) -> dict[str, Tensor]:
        return {name: tensor for name, tensor in {**self.inputs, **self.outputs}.items() if tensor}

    @property
    def bytes_moved(self) -> int:
        return sum(self.traffic.values())

    @property
    def ints(self) -> tuple[int, ...]:
        return tuple(int(value) for value in self.scalars.values() if isinstance(value, int))

    @property
    def reals(self) -> tuple[float, ...]:
        return tuple(value for value in self.scalars.values() if isinstance(value, float))

    def scaled(self, codes: str) -> Scaled | None:
        found = (a for a in self.arguments if isinstance(a, Scaled) and a.codes == codes)
        return next(found, None)

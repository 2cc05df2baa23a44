"""What a kernel is called with, and how much work the call is."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from kernelmark.model import dtypes
from kernelmark.model.errors import unknown

Scalar = bool | int | float


@dataclass(frozen=True)
class Tensor:
    """The type and shape of one array. The type is NumPy's, ml_dtypes' or torch's, or its name."""

    dtype_name: str
    shape: tuple[int, ...]
    strides: tuple[int, ...] | None  # In elements; None for a contiguous array.

    def __init__(
        self, dtype: Any, shape: int | Sequence[int], strides: Sequence[int] | None = None
    ) -> None:
        sizes = tuple(map(int, shape)) if isinstance(shape, Sequence) else (int(shape),)
        if min(sizes, default=0) < 0:
            raise ValueError(f"an array cannot have the shape {sizes}")
        if strides is not None:
            steps = zip(sizes, strides, _contiguous(sizes), strict=True)
            is_plain = 0 in sizes or all(size == 1 or step == usual for size, step, usual in steps)
            strides = None if is_plain else tuple(map(int, strides))
        object.__setattr__(self, "dtype_name", dtypes.name_of(dtype))
        object.__setattr__(self, "shape", sizes)
        object.__setattr__(self, "strides", strides)

    @property
    def dtype(self) -> dtypes.DType:
        return dtypes.dtype_named(self.dtype_name)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def steps(self) -> tuple[int, ...]:
        return self.strides or _contiguous(self.shape)

    @property
    def offset(self) -> int:
        """Of the first element from the lowest, where an axis runs backwards."""
        return sum(max(0, (1 - n) * step) for n, step in zip(self.shape, self.steps, strict=True))

    @property
    def span(self) -> int:
        """The elements from the lowest to the highest, gaps included."""
        if not self.strides:
            return self.size
        return 1 + sum(
            (n - 1) * abs(step) for n, step in zip(self.shape, self.strides, strict=True)
        )

    @property
    def nbytes(self) -> int:
        return dtypes.item_bytes(self.dtype_name) * self.span

    @property
    def distinct_bytes(self) -> int:
        """Without gaps, or the repeats of a broadcast."""
        return dtypes.item_bytes(self.dtype_name) * min(self.size, self.span)


def _contiguous(shape: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))


@dataclass(frozen=True)
class Scaled:
    """Two arrays, by name, that a Python kernel takes as one `Quantized`."""

    codes: str
    scales: str
    format: str
    shape: tuple[int, ...]


@dataclass(frozen=True)
class Constant:
    value: Any


@dataclass(frozen=True)
class Nested:
    """A tuple, a list, or with `keys` a dict."""

    items: tuple[Argument, ...]
    keys: tuple[Any, ...] | None = None
    is_list: bool = False


Argument = str | Scaled | Constant | Nested  # A str is an array's name.


@dataclass(frozen=True)
class Signature:
    """Plain data, so that a kernel's process needs none of the operation's code.

    Names are unique across the three mappings. None stands for an array that this case lacks.
    """

    inputs: Mapping[str, Tensor | None] = field(default_factory=dict)
    outputs: Mapping[str, Tensor | None] = field(default_factory=dict)
    scalars: Mapping[str, Scalar] = field(default_factory=dict)
    # What a Python kernel takes, in order.
    arguments: tuple[Argument, ...] = ()
    # The bytes that any kernel must read from each input, and write to each output.
    traffic: Mapping[str, int] = field(default_factory=dict)
    flops: int | None = None
    # For each input that kernels overwrite, the output that it becomes.
    overwritten: Mapping[str, str] = field(default_factory=dict)
    # Python kernels return the one output; native ones store it as a float64.
    returns_number: bool = False
    # What a Python kernel returns, if it is not given its outputs.
    result: Argument = Constant(None)
    keywords: Mapping[str, Argument] = field(default_factory=dict)
    # Python kernels are forward passes, and the last argument holds their results' gradients.
    is_backward: bool = False
    has_infinity: bool = False  # In the results on the usual data.
    flop_types: tuple[str, ...] = ()  # Those of the products' operands, where they were observed.
    weight_bytes: int = 0  # What a module reads beside its inputs.
    defaults_to_tf32: bool = False  # Whether torch would have run the reference so.

    @property
    def arrays(self) -> dict[str, Tensor]:
        return {name: tensor for name, tensor in {**self.inputs, **self.outputs}.items() if tensor}

    @property
    def bytes_read(self) -> int:
        return self.weight_bytes + sum(self.traffic.get(name, 0) for name in self.inputs)

    @property
    def bytes_written(self) -> int:
        return sum(self.traffic.get(name, 0) for name in self.outputs)

    @property
    def bytes_moved(self) -> int:
        return self.weight_bytes + sum(self.traffic.values())

    @property
    def ints(self) -> tuple[int, ...]:
        return tuple(int(value) for value in self.scalars.values() if isinstance(value, int))

    @property
    def reals(self) -> tuple[float, ...]:
        return tuple(value for value in self.scalars.values() if isinstance(value, float))

    def overwriting(self, name: str) -> Signature:
        """For a kernel that leaves the first output in that input. Raises ValueError."""
        first = next(iter(self.outputs), "")
        if name not in self.inputs:
            raise ValueError(unknown("input", name, self.inputs))
        if self.inputs[name] != self.outputs.get(first):
            raise ValueError(f"{name} must have the type and the shape of the first result")
        arguments = tuple(argument for argument in self.arguments if argument != first)
        result = self.result
        if isinstance(result, Nested):
            result = replace(result, items=(Constant(None), *result.items[1:]))
        return replace(
            self,
            arguments=arguments,
            overwritten={name: first, **self.overwritten},
            result=Constant(None) if result == first else result,
        )

    def scaled(self, codes: str) -> Scaled | None:
        found = (a for a in self.arguments if isinstance(a, Scaled) and a.codes == codes)
        return next(found, None)

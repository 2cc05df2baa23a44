"""What the engine needs to know of an operation."""

from __future__ import annotations

import dataclasses
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from kernelmark.model.case import Kernel, Native, Peer, Value, name_parts
from kernelmark.model.formats import Array, Tensor
from kernelmark.ops.compute import Compute


class Mismatch(Exception):
    """A kernel's result is wrong. The message says where and how."""


@dataclass(frozen=True, order=True)
class Accuracy:
    relative_error: float
    # Within the algorithm's bound, but far worse than the output's format allows.
    inaccurate: bool = False


# Takes the outputs and the kernel's `rounding`. Raises Mismatch.
Judge = Callable[[Sequence[Array], str], Accuracy]


@dataclass(frozen=True)
class Operation(ABC):
    """One point in an operation's parameter space. The dataclass fields are the parameters."""

    name: ClassVar[str]
    kernels: ClassVar[tuple[Kernel, ...]] = ()
    # Python kernels return the result; native ones store it as a float64, which is not traffic.
    returns_number: ClassVar[bool] = False
    # Kernels overwrite the first input with the first output, which has its type and shape.
    in_place: ClassVar[bool] = False
    is_verified: ClassVar[bool] = True

    @abstractmethod
    def inputs(self) -> Sequence[Tensor | None]:
        """The buffers in km_call.in."""

    @abstractmethod
    def outputs(self) -> Sequence[Tensor | None]:
        """The buffers in km_call.out."""

    @abstractmethod
    def fill(self, inputs: Sequence[Array], compute: Compute) -> None:
        """Writes the dataset."""

    @abstractmethod
    def reference(self, inputs: Sequence[Array], compute: Compute) -> Judge:
        """Called once for each dataset."""

    def ints(self) -> tuple[int, ...]:
        return tuple(value for value in self.params.values() if isinstance(value, int))

    def reals(self) -> tuple[float, ...]:
        return tuple(value for value in self.params.values() if isinstance(value, float))

    def probe(self) -> Operation | None:
        """Other data for the same call, never timed, which shows faults that this data hides."""
        return None

    def applies_to(self, kernel: Kernel) -> bool:
        """Asked of a probe: whether the kernel claims to be right on such data."""
        return True

    def python_arguments(
        self, inputs: Sequence[Array], outputs: Sequence[Array]
    ) -> tuple[object, ...]:
        arrays = inputs if self.returns_number else (*inputs, *outputs[self.in_place :])
        return tuple(array for array in arrays if array is not None)

    def traffic(self) -> tuple[tuple[int, ...], tuple[int, ...]]:
        """The bytes that must be read from each input, and written to each output."""
        outputs = () if self.returns_number else self.outputs()
        return _sizes(self.inputs()), _sizes(outputs)

    def bytes_moved(self) -> int:
        return sum(map(sum, self.traffic()))

    @property
    def params(self) -> dict[str, Value]:
        return {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}


def _sizes(tensors: Sequence[Tensor | None]) -> tuple[int, ...]:
    return tuple(tensor.nbytes if tensor else 0 for tensor in tensors)


def native(op: str, *names: str, **traits: Any) -> tuple[Kernel, ...]:
    """Built-in kernels by their full names, such as `cpu.tuned`. `gpu.` is CUDA and HIP alike."""
    parts = (name.partition(".") for name in names)
    return tuple(
        Kernel(f"{backend}.{variant}", backend, Native(op, variant), **traits)
        for prefix, _, variant in parts
        for backend in (("cuda", "hip") if prefix == "gpu" else (prefix,))
    )


def sized_variant(variant: str, name: str, size: int) -> str:
    """How a back end knows one size of a kernel."""
    return "/".join((variant, *name_parts({name: size})))


def at_sizes(kernels: Sequence[Kernel], name: str, sizes: Sequence[int]) -> tuple[Kernel, ...]:
    """Each native kernel once for each size."""

    def sized(code: Native, size: int) -> Native:
        return Native(code.op, sized_variant(code.variant, name, size), {name: size})

    return tuple(
        dataclasses.replace(kernel, code=sized(kernel.code, size))
        for kernel in kernels
        if isinstance(kernel.code, Native)
        for size in sizes
    )


def peer(
    name: str, arrays: str, build: Callable[[Any], Callable[..., object]], **traits: Any
) -> Kernel:
    backend = name.partition(".")[0]
    return Kernel(name, backend, Peer(arrays, build), threaded=arrays == "torch", **traits)

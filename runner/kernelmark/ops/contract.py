"""What the engine needs to know of an operation: its signature, its data and its reference."""

from __future__ import annotations

import dataclasses
import functools
import itertools
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from kernelmark.model.formats import Array
from kernelmark.model.kernel import Kernel
from kernelmark.model.signature import Constant, Nested, Scalar, Scaled, Signature, Tensor
from kernelmark.model.values import Value
from kernelmark.ops import random_data
from kernelmark.ops.compute import Compute
from kernelmark.ops.expected import Expected

# By name or in a list, in the order that kernels get them. None is an array that this case lacks.
Arrays = Mapping[str, Tensor | None] | Sequence[Tensor | None]

_fields = functools.cache(dataclasses.fields)


@dataclass(frozen=True)
class Operation(ABC):
    """One point in an operation's parameter space. The dataclass fields are the parameters."""

    name: ClassVar[str]
    kernels: ClassVar[tuple[Kernel, ...]] = ()
    # Python kernels return the result; native ones store it as a float64, which is not traffic.
    returns_number: ClassVar[bool] = False
    # Kernels overwrite the first input with the first output, which has its type and shape.
    in_place: ClassVar[bool] = False
    # As another dataset: whether a large error on it, within the bound, makes a row inaccurate.
    shows_accuracy: ClassVar[bool] = False

    @property
    def dataset_name(self) -> str | None:
        """For messages, where a newcomer may not know what the data is."""
        return None

    @abstractmethod
    def inputs(self) -> Arrays: ...

    @abstractmethod
    def outputs(self) -> Arrays: ...

    @abstractmethod
    def fill(self, inputs: Sequence[Array], compute: Compute) -> None:
        """Writes the dataset."""

    def parts(self, compute: Compute) -> Sequence[Any]:
        """The pieces in which the reference is worked out, so that it needs little memory."""
        return [None]

    def parts_of(self, inputs: Sequence[Array], compute: Compute) -> Sequence[Any]:
        """The same, where they depend on the dataset."""
        return self.parts(compute)

    def forget(self) -> None:  # noqa: B027
        """Gives up what it has kept of a dataset's reference."""

    def warnings(self) -> list[str]:
        """What its datasets have shown that bears on every kernel's verdict."""
        return []

    @abstractmethod
    def expect(self, inputs: Sequence[Array], part: Any, compute: Compute) -> Sequence[Expected]:
        """The reference, for one of `parts`."""

    def other_datasets(self) -> Mapping[str, Operation]:
        """More data for the same call, by name. It shows faults that this data hides."""
        return {}

    def redrawn(self) -> Operation:
        """What, with another seed, gives new data of the same kind."""
        return self

    def free_inputs(self) -> Sequence[bool]:
        """Which inputs stay valid when one element takes the value of another."""
        return ()

    def change_a_few(self, inputs: Sequence[Array], compute: Compute) -> None:
        """After `fill`. A result that is kept by a sample of the data then goes stale."""
        for array in itertools.compress(inputs, self.free_inputs()):
            if array is not None and array.size > 1:
                random_data.change_a_few(array, compute.seed)

    def as_a(self, variant: type[Operation]) -> Operation:
        """That class of operation, with these parameters."""
        return variant(**{field.name: getattr(self, field.name) for field in _fields(variant)})

    def applies_to(self, kernel: Kernel) -> bool:
        """Asked of another dataset: whether the kernel claims to be right on such data."""
        return True

    def scalars(self) -> Mapping[str, Scalar]:
        """What native kernels get beside the arrays."""
        return {name: value for name, value in self.params.items() if not isinstance(value, str)}

    def arguments(self) -> Sequence[str | Scaled]:
        """What a Python kernel takes, by name and in order."""
        inputs, outputs = self.named_arrays
        written = [] if self.returns_number else list(outputs.items())[self.in_place :]
        return [name for name, tensor in (*inputs.items(), *written) if tensor]

    def traffic(self) -> tuple[Sequence[int], Sequence[int]]:
        """The bytes that must be read from each input, and written to each output."""
        inputs, outputs = (_sizes(side.values()) for side in self.named_arrays)
        return inputs, () if self.returns_number else outputs

    @classmethod
    def roundings(cls) -> tuple[str, ...]:
        """What a kernel's `rounding` may be, with the default first."""
        return tuple(dict.fromkeys(("float32", *(kernel.rounding for kernel in cls.kernels))))

    def flops(self) -> int | None:
        """The floating-point operations in one call, if they have been counted."""
        return None

    def reference_bytes(self) -> int:
        """The memory that the reference takes, if it is not worked out in small parts."""
        return 0

    @property
    def params(self) -> dict[str, Value]:
        return {field.name: getattr(self, field.name) for field in _fields(type(self))}

    def input_names(self) -> Sequence[str]:
        """For inputs that are given as a list."""
        return ()

    @functools.cached_property
    def named_arrays(self) -> tuple[dict[str, Tensor | None], dict[str, Tensor | None]]:
        scalars = self.scalars()
        inputs = _named(self.inputs(), self.input_names(), "in", taken=scalars)
        outputs = self.outputs()
        names = ["out"] if len(outputs) == 1 else []
        return inputs, _named(outputs, names, "out", taken={*inputs, *scalars})

    def signature(self) -> Signature:
        """Raises ValueError for a user's operation that could not be run."""
        inputs, outputs = self.named_arrays
        first = list(zip(inputs, outputs, strict=False))[: self.in_place]
        if self.in_place and not (first and inputs[first[0][0]] == outputs[first[0][1]]):
            raise ValueError(
                "in place, the first output must be the same Tensor as the first input"
            )
        traffic: dict[str, int] = {}
        for arrays, sizes in zip((inputs, outputs), self.traffic(), strict=True):
            most = _sizes(arrays.values())
            pairs = zip(sizes, most, strict=False)
            if any(sizes[len(most) :]) or not all(0 <= size <= whole for size, whole in pairs):
                raise ValueError("`traffic` must stay within the size of each buffer")
            traffic |= {name: int(size) for name, size in zip(arrays, sizes, strict=False)}
        arguments = tuple(self.arguments())
        written = [a for a in arguments if (a.codes if isinstance(a, Scaled) else a) in outputs]
        results = list(outputs) if self.returns_number else written
        return Signature(
            inputs,
            outputs,
            self.scalars(),
            arguments,
            traffic,
            self.flops(),
            dict(first),
            self.returns_number,
            Nested(tuple(results)) if len(results) > 1 else next(iter(results), Constant(None)),
        )


def _sizes(tensors: Iterable[Tensor | None]) -> tuple[int, ...]:
    return tuple(tensor.nbytes if tensor else 0 for tensor in tensors)


def _named(
    arrays: Arrays, usual: Sequence[str], prefix: str, taken: Iterable[str]
) -> dict[str, Tensor | None]:
    """By their own names or else the usual ones, unless those are taken; then by number."""
    tensors = list(arrays.values() if isinstance(arrays, Mapping) else arrays)
    for names in (arrays if isinstance(arrays, Mapping) else (), usual):
        if len(names) == len(tensors) and set(names).isdisjoint(taken):
            return dict(zip(names, tensors, strict=True))
    return {f"{prefix}{number}": tensor for number, tensor in enumerate(tensors)}


@dataclass(frozen=True)
class Unverified(Operation):
    """A function of no arguments, which can be timed but not checked."""

    name = "none"

    def inputs(self) -> Arrays:
        return {}

    outputs = inputs

    def fill(self, inputs: Sequence[Array], compute: Compute) -> None:
        """There are no inputs."""

    def expect(self, inputs: Sequence[Array], part: None, compute: Compute) -> list[Expected]:
        return []

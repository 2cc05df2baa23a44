"""An operation that is given by a reference function and its inputs."""

from __future__ import annotations

import contextlib
import copy
import dataclasses
import itertools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from kernelmark.model import dtypes
from kernelmark.model.definition import Definition
from kernelmark.model.errors import Unavailable
from kernelmark.model.formats import Array
from kernelmark.model.signature import Nested, Signature, Tensor
from kernelmark.model.values import Value
from kernelmark.ops import libraries, random_data, trees
from kernelmark.ops.compute import Compute
from kernelmark.ops.contract import Arrays, Operation
from kernelmark.ops.expected import Expected, derived
from kernelmark.ops.numbers import values_of
from kernelmark.ops.reference import pieces, torch_modes
from kernelmark.ops.reference.arguments import (
    REDRAWN,
    WHOLE_RANGE,
    Arguments,
    Given,
    has_free_integers,
    is_sorted,
    is_symmetric,
)
from kernelmark.ops.reference.declarations import Declared
from kernelmark.ops.reference_runs import AS_WRITTEN, ReferenceRuns


@dataclass(frozen=True)
class Reference:
    """The user's function, ready to be called on NumPy or CuPy arrays."""

    function: Callable[..., object]
    definition: Definition
    arguments: Arguments

    def with_gradients(self, tensors: Sequence[Tensor]) -> Reference:
        """The backward pass, whose last argument holds a gradient for each of those results."""
        names = ["grad"] if len(tensors) == 1 else [f"grad{n}" for n in range(len(tensors))]
        arguments = dataclasses.replace(
            self.arguments,
            arrays={
                **self.arguments.arrays,
                **dict(zip(names, map(Declared, tensors), strict=True)),
            },
            positional=(*self.arguments.positional, Nested(tuple(names))),
        )
        return Reference(self.function, self.definition, arguments)

    def call(
        self, inputs: Sequence[Array], precision: str, is_backward: bool
    ) -> tuple[object, dict[str, Array]]:
        """Gives the result, and the arrays that the function was given, which are copies."""
        library, arguments = self.definition.arrays, self.arguments
        given = {
            name: libraries.convert(array.copy(), _type_of(array, declared.tensor), library)
            for (name, declared), array in zip(arguments.arrays.items(), inputs, strict=True)
        }
        positional = [trees.filled(a, given.__getitem__) for a in arguments.positional]
        keywords = {k: trees.filled(a, given.__getitem__) for k, a in arguments.keywords.items()}
        with contextlib.ExitStack() as stack:
            stack.enter_context(np.errstate(all="ignore"))
            if library.startswith("torch"):
                torch_modes.forbid_tf32()
                if precision != AS_WRITTEN:
                    stack.enter_context(torch_modes.computing_in(precision))
            if is_backward:
                return torch_modes.backward_of(self.function, positional, keywords)(), given
            return self.function(*positional, **keywords), given


def _type_of(array: Array, tensor: Tensor) -> str:
    return tensor.dtype_name if array.dtype == tensor.dtype else dtypes.name_of(array.dtype)


def values_in(xp: Any, result: Any) -> Array:
    array = libraries.as_array(xp, result)
    return values_of(xp, array, dtypes.name_of(array.dtype))


class ReferenceOperation(Operation):
    def __init__(self, reference: Reference, signature: Signature, params: Mapping[str, Value]):
        self._reference, self._signature, self._params = reference, signature, params
        self._kind: str | None = None
        self._as_written: list[Array] | None = None

    @property
    def dataset_name(self) -> str:
        arrays = self._reference.arguments.arrays.values()
        is_given = any(isinstance(array, Given) for array in arrays)
        return self._kind or ("the given data" if is_given else "the declared data")

    def signature(self) -> Signature:
        return self._signature

    def inputs(self) -> Arrays:
        return self._signature.inputs

    def outputs(self) -> Arrays:
        return self._signature.outputs

    def evaluate(self, xp: Any, inputs: Sequence[Array], precision: str) -> list[Array]:
        signature, reference = self._signature, self._reference

        def run(inputs: Sequence[Array]) -> list[Array]:
            result, given = reference.call(inputs, precision, reference.definition.is_backward)
            found = dict(trees.matched(signature.result, result))
            found |= {output: given[name] for name, output in signature.overwritten.items()}
            return [values_in(xp, found[name]) for name in signature.outputs]

        return pieces.in_pieces(xp, run, inputs)

    def fill(self, inputs: Sequence[Array], compute: Compute) -> None:
        """Raises Unavailable for another dataset that lies outside the reference's domain."""
        xp, arguments = compute.xp, self._reference.arguments
        is_other = self._kind not in (None, REDRAWN)
        for positive in (choices := arguments.sign_choices()):
            arguments.write(inputs, self._kind, compute, positive)
            try:
                self._as_written = self.evaluate(xp, inputs, AS_WRITTEN)
            except MemoryError:
                raise
            except Exception:
                if positive == choices[-1] and not is_other:
                    raise
                continue
            self._check_shapes(self._as_written)
            has_nan = any(bool(xp.isnan(result).any()) for result in self._as_written)
            has_infinity = any(bool(xp.isinf(result).any()) for result in self._as_written)
            if not (has_nan or (has_infinity and is_other and not self._signature.has_infinity)):
                return
        if is_other:
            raise Unavailable("the reference is not finite on it")

    def _check_shapes(self, results: Sequence[Array]) -> None:
        pairs = zip(results, self._signature.outputs.values(), strict=True)
        if not all(tensor and result.shape == tensor.shape for result, tensor in pairs):
            raise Unavailable("the shape of its result depends on the data")

    def expect(self, inputs: Sequence[Array], part: None, compute: Compute) -> list[Expected]:
        runs = ReferenceRuns(
            lambda inputs, precision: self.evaluate(compute.xp, inputs, precision),
            inputs,
            list(self._signature.inputs.values()),
            compute,
            self._as_written,
            self._reference.arguments.varies(compute.xp),
        )
        return derived(runs, range(len(runs.truth)))

    def other_datasets(self) -> dict[str, Operation]:
        arguments, kinds = self._reference.arguments, list[str]()
        if self._reference.definition.varies_data:
            arrays = arguments.arrays.values()
            if any(arguments.varies(np)):
                kinds += random_data.FLOAT_KINDS
                if not any(isinstance(array, Given) for array in arrays):
                    kinds.remove(random_data.NORMAL)
            kinds += [WHOLE_RANGE] * any(map(has_free_integers, arrays))
        return {kind: self._of_kind(kind) for kind in kinds}

    def change_a_few(self, inputs: Sequence[Array], compute: Compute) -> None:
        varies = self._reference.arguments.varies(compute.xp)
        for array, tensor in itertools.compress(
            zip(inputs, self._signature.inputs.values(), strict=True), varies
        ):
            values = values_of(compute.xp, array, tensor.dtype_name) if tensor else array
            if array.size > 1 and not (is_sorted(values) or is_symmetric(compute.xp, values)):
                random_data.change_a_few(array, compute.seed)
        self._as_written = self.evaluate(compute.xp, inputs, AS_WRITTEN)
        self._check_shapes(self._as_written)

    def redrawn(self) -> Operation:
        return (
            self._of_kind(REDRAWN)
            if self._reference.definition.varies_data
            else self._of_kind(None)
        )

    def _of_kind(self, kind: str | None) -> ReferenceOperation:
        other = copy.copy(self)
        other._kind, other._as_written = kind, None
        return other

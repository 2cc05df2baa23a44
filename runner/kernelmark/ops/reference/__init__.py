"""An operation that is given by a reference function and its inputs."""

from __future__ import annotations

import contextlib
import copy
import dataclasses
import functools
import itertools
import threading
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
from kernelmark.ops.expected import Expected
from kernelmark.ops.numbers import compact_values, widened
from kernelmark.ops.reference import pieces, set_tolerance, torch_modes
from kernelmark.ops.reference.arguments import (
    REDRAWN,
    WHOLE_RANGE,
    Arguments,
    Given,
    has_free_integers,
    has_structure,
)
from kernelmark.ops.reference.declarations import Declared
from kernelmark.ops.reference.parts import Part, Parts
from kernelmark.ops.reference_runs import AS_WRITTEN

_NO_TRUTH = "the reference does not fit in memory in float64, so its own result stood for the truth"
# Parts are judged on several threads, but torch's default type is the whole process's.
_one_call_at_a_time = threading.Lock()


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
        self, inputs: Sequence[Array], precision: str, is_backward: bool, may_write: bool = True
    ) -> tuple[object, dict[str, Array]]:
        """Gives the result, and the arrays that the function was given, which are copies.

        Unless it `may_write` to them, those that have been widened are not copied again.
        """
        library, arguments = self.definition.arrays, self.arguments
        given = {
            name: libraries.convert(
                array.copy()
                if may_write or array.dtype == declared.tensor.dtype or not array.flags.c_contiguous
                else array,
                _type_of(array, declared.tensor),
                library,
            )
            for (name, declared), array in zip(arguments.arrays.items(), inputs, strict=True)
        }
        positional = [trees.filled(a, given.__getitem__) for a in arguments.positional]
        keywords = {k: trees.filled(a, given.__getitem__) for k, a in arguments.keywords.items()}
        with contextlib.ExitStack() as stack:
            stack.enter_context(_one_call_at_a_time)
            stack.enter_context(np.errstate(all="ignore"))
            if library.startswith("torch"):
                torch_modes.forbid_tf32()
                if precision != AS_WRITTEN:
                    stack.enter_context(torch_modes.keeping_state(self.function))
                    stack.enter_context(torch_modes.computing_in(precision))
            if is_backward:
                return torch_modes.backward_of(self.function, positional, keywords)(), given
            return self.function(*positional, **keywords), given


def _type_of(array: Array, tensor: Tensor) -> str:
    return tensor.dtype_name if array.dtype == tensor.dtype else dtypes.name_of(array.dtype)


def values_in(xp: Any, result: Any) -> Array:
    array = libraries.as_array(xp, result)
    return compact_values(xp, array, dtypes.name_of(array.dtype))


class ReferenceOperation(Operation):
    def __init__(self, reference: Reference, signature: Signature, params: Mapping[str, Value]):
        self._reference, self._signature, self._params = reference, signature, params
        self._kind: str | None = None
        self._as_written: list[Array] | None = None
        self._parts: Parts | None = None
        # Shared with its other datasets.
        self._samples: dict[str | None, list[Array]] = {}
        self._warnings: set[str] = set()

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
            is_backward, may_write = reference.definition.is_backward, bool(signature.overwritten)
            result, given = reference.call(inputs, precision, is_backward, may_write)
            found = dict(trees.matched(signature.result, result))
            found |= {output: given[name] for name, output in signature.overwritten.items()}
            values = [values_in(xp, found[name]) for name in signature.outputs]
            return values if precision == AS_WRITTEN else [widened(xp, v) for v in values]

        return pieces.in_pieces(xp, run, inputs)

    def fill(self, inputs: Sequence[Array], compute: Compute) -> None:
        """Raises Unavailable for another dataset that lies outside the reference's domain."""
        xp, arguments = compute.xp, self._reference.arguments
        is_other = self._kind not in (None, REDRAWN)
        for positive in (choices := arguments.sign_choices()):
            self.forget()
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
                if self._reference.definition.set_tolerance:
                    self._samples[self._kind] = set_tolerance.sample_of(self._as_written, compute)
                return
        if is_other:
            raise Unavailable("the reference is not finite on it")

    def _check_shapes(self, results: Sequence[Array]) -> None:
        pairs = zip(results, self._signature.outputs.values(), strict=True)
        if not all(tensor and result.shape == tensor.shape for result, tensor in pairs):
            raise Unavailable("the shape of its result depends on the data")

    def forget(self) -> None:
        self._as_written = self._parts = None

    def _results(self, inputs: Sequence[Array], compute: Compute) -> list[Array]:
        if self._as_written is None:
            self._as_written = self.evaluate(compute.xp, inputs, AS_WRITTEN)
        return self._as_written

    def parts_of(self, inputs: Sequence[Array], compute: Compute) -> list[Part]:
        # Through a copy, or a cycle would keep the arrays after the dataset has gone.
        evaluate = functools.partial(self._of_kind(self._kind).evaluate, compute.xp)
        results, varies = self._results(inputs, compute), self._reference.arguments.varies()
        self._parts = Parts(evaluate, self._signature, inputs, results, varies, compute)
        return self._parts.split()

    def expect(self, inputs: Sequence[Array], part: Part, compute: Compute) -> list[Expected]:
        assert self._parts
        expected = self._parts.expect(part)
        if self._parts.lacked_memory:
            self._warnings.add(_NO_TRUTH)
        return expected

    def passes_set_tolerance(
        self, inputs: Sequence[Array], outputs: Sequence[Array], compute: Compute
    ) -> bool:
        tolerance, tensors = self._reference.definition.set_tolerance, self._signature.outputs
        assert tolerance
        triples = zip(outputs, tensors.values(), self._results(inputs, compute), strict=True)
        return all(
            set_tolerance.passes(
                compact_values(compute.xp, output, tensor.dtype_name).reshape(-1),
                expected.reshape(-1),
                tolerance,
                compute,
            )
            for output, tensor, expected in triples
            if tensor
        )

    def warnings(self) -> list[str]:
        """What the datasets so far have shown of the reference itself."""
        tolerance, samples = self._reference.definition.set_tolerance, self._samples
        others = [sample for kind, sample in samples.items() if kind not in (None, REDRAWN)]
        blind_spot = None
        if tolerance and None in samples:
            redrawn = samples.get(REDRAWN) if others else None
            blind_spot = set_tolerance.blind_spot(samples[None], redrawn, others, tolerance)
        return [*self._warnings, *filter(None, [blind_spot])]

    def other_datasets(self) -> dict[str, Operation]:
        arguments, kinds = self._reference.arguments, list[str]()
        if self._reference.definition.varies_data:
            arrays = arguments.arrays.values()
            if any(arguments.varies()):
                kinds += random_data.FLOAT_KINDS
                if not any(isinstance(array, Given) for array in arrays):
                    kinds.remove(random_data.NORMAL)
            kinds += [WHOLE_RANGE] * any(map(has_free_integers, arrays))
        return {kind: self._of_kind(kind) for kind in kinds}

    def change_a_few(self, inputs: Sequence[Array], compute: Compute) -> None:
        varies = self._reference.arguments.varies()
        self.forget()
        for array, tensor in itertools.compress(
            zip(inputs, self._signature.inputs.values(), strict=True), varies
        ):
            values = compact_values(compute.xp, array, tensor.dtype_name) if tensor else array
            if array.size > 1 and not has_structure(compute.xp, values):
                # A kernel may rely on the zeros of a triangular matrix, or of a sparse one.
                random_data.change_a_few(array, compute.seed, values)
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
        other._kind = kind
        other.forget()
        return other

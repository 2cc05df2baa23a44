"""Operations that users define, and the one that stands in when there is none."""

from __future__ import annotations

import copyreg
import dataclasses
import functools
import inspect
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from kernelmark.model.case import Reference, Value
from kernelmark.model.formats import FORMATS, Array, Tensor, is_bfloat16
from kernelmark.ops.compute import Compute
from kernelmark.ops.contract import Accuracy, Judge, Operation
from kernelmark.ops.matrix import code_values, widened
from kernelmark.verify.judge import first_false, pooled_error, squared_errors, wrong_element
from kernelmark.worker import user_code


def _is_float(array: Array) -> bool:
    return bool(array.dtype.kind == "f" or is_bfloat16(array.dtype))


def _as_float64(xp: Any, array: Array) -> Array:
    if is_bfloat16(array.dtype):
        return code_values(FORMATS["bf16"], xp).take(array.view(np.uint16))
    return widened(xp, array)


@dataclass(frozen=True)
class ArrayOperation(Operation):
    """An operation given by array code. `xp` is NumPy or CuPy, as the kernel's data is."""

    @abstractmethod
    def exact(self, xp: Any, *inputs: Array) -> Array | tuple[Array, ...]:
        """The result, or one for each output. Float inputs come as float64."""

    @abstractmethod
    def bound(self, xp: Any, exact: Array, *inputs: Array) -> Array | float:
        """How far each element may lie from `exact`, the output's rounding included."""

    def fill(self, inputs: Sequence[Array], compute: Compute) -> None:
        """Uniform in [-1, 1) for floats, and in [0, 100) for integers."""

        def write(flat: Array, span: slice, rng: Any) -> None:
            uniform = rng.random(span.stop - span.start)
            flat[span] = (uniform * 2 - 1 if _is_float(flat) else uniform * 100).astype(flat.dtype)

        for stream, array in enumerate(inputs):
            write_span = functools.partial(write, array.reshape(-1))
            compute.generate(write_span, compute.spans(array.size), stream)

    def reference(self, inputs: Sequence[Array], compute: Compute) -> Judge:
        xp = compute.xp
        # Copies, since the user's code may return or change what it is given.
        given = [(_as_float64(xp, x) if _is_float(x) else x).copy() for x in inputs]
        results = self.exact(xp, *given)
        exacts = [xp.asarray(r) for r in (results if isinstance(results, tuple) else [results])]
        shapes = [() if self.returns_number else t.shape for t in self.outputs() if t]
        if (found := [exact.shape for exact in exacts]) != shapes:
            raise ValueError(f"`exact` gave the shapes {found}, but the outputs have {shapes}")
        bounds = [self.bound(xp, exact, *given) for exact in exacts]

        def judge_output(output: Array, exact: Array, bound: Array) -> tuple[float, float]:
            output = output.reshape(exact.shape)
            actual = _as_float64(xp, output) if _is_float(output) else output
            # Not a plain difference, which would wrap for unsigned integers.
            distance = xp.maximum(actual, exact) - xp.minimum(actual, exact)
            passed = (actual == exact) | (xp.isnan(actual) & xp.isnan(exact))
            passed |= xp.isfinite(distance) & (distance >= 0) & (distance <= bound)
            if (bad := first_false(xp, passed)) is not None:
                raise wrong_element(bad, exact[bad].item(), actual[bad].item())
            return squared_errors(xp, actual.astype(np.float64), exact.astype(np.float64))

        def judge(outputs: Sequence[Array], rounding: str) -> Accuracy:
            return Accuracy(pooled_error(list(map(judge_output, outputs, exacts, bounds))))

        return judge


@dataclass(frozen=True)
class Unverified(Operation):
    """A function of no arguments, which can be timed but not checked."""

    name = "none"
    is_verified = False

    def inputs(self) -> Sequence[Tensor]:
        return ()

    outputs = inputs

    def fill(self, inputs: Sequence[Array], compute: Compute) -> None:
        """There are no inputs."""

    def reference(self, inputs: Sequence[Array], compute: Compute) -> Judge:
        return lambda outputs, rounding: Accuracy(0.0)


def load_operation(reference: Reference) -> type[Operation]:
    """Raises ValueError."""
    try:
        found = user_code.resolve(reference)
    except (Exception, SystemExit) as error:
        raise ValueError(
            f"cannot load {reference.name}:\n{user_code.describe_error(error)}"
        ) from None
    if not (isinstance(found, type) and issubclass(found, Operation)):
        raise ValueError(f"{reference.name} must be a subclass of kernelmark.ArrayOperation")
    if inspect.isabstract(found):
        raise ValueError(
            f"{reference.name} must define {', '.join(sorted(found.__abstractmethods__))}"
        )
    for ancestor in reversed(found.__mro__):
        if issubclass(ancestor, Operation) and "__dataclass_fields__" not in vars(ancestor):
            dataclasses.dataclass(frozen=True)(ancestor)
    if "name" not in vars(found):
        found.name = found.__name__.lower()
    # A worker has yet to import the file, so it is told where to find the class.
    copyreg.pickle(found, lambda op: (_rebuild, (reference, op.params)))
    return found


def _rebuild(reference: Reference, params: dict[str, Value]) -> Operation:
    return load_operation(reference)(**params)

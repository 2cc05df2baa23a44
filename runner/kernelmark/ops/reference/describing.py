"""Finding a reference's signature by running it, and refusing one that cannot serve."""

from __future__ import annotations

import dataclasses
import sys
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np

from kernelmark.model import dtypes
from kernelmark.model.definition import ArrayFile, Definition
from kernelmark.model.errors import UsageError
from kernelmark.model.formats import Array
from kernelmark.model.kernel import Function
from kernelmark.model.signature import Argument, Constant, Nested, Scalar, Signature, Tensor
from kernelmark.model.values import Value
from kernelmark.ops import libraries, trees
from kernelmark.ops.compute import Compute
from kernelmark.ops.reference import (
    Reference,
    declarations,
    flop_count,
    pieces,
    torch_modes,
    values_in,
)
from kernelmark.ops.reference.arguments import Arguments, Given
from kernelmark.ops.reference.usage import Usage
from kernelmark.ops.reference_runs import AS_WRITTEN

Resolve = Callable[[Function], Any]

_COMPARED = 1 << 22  # Elements of a result; they are enough to show that it is random.


@contextmanager
def _at(origin: str, role: str) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise UsageError(f"{origin}: {role}: {error}") from None


def _seed_libraries(seed: int) -> None:
    """So that a function that makes the inputs makes the same ones each time."""
    import random

    random.seed(seed)
    np.random.seed(seed % 2**32)
    if torch := sys.modules.get("torch"):
        torch.manual_seed(seed)
    if cupy := sys.modules.get("cupy"):
        cupy.random.seed(seed)


def _given_inputs(definition: Definition, params: Mapping[str, Value], resolve: Resolve) -> object:
    if not isinstance(definition.inputs, Mapping):
        made = resolve(definition.inputs)
        return made(**torch_modes.taken_by(made, params)) if callable(made) else made
    given = {}
    for name, source in definition.inputs.items():
        with _at(source.origin, name):
            if isinstance(source, ArrayFile):
                values = declarations.read(source, name)
                given[name] = Given(libraries.tensor_of(values), values, is_fixed=True)
            else:
                given[name] = declarations.evaluate(source, params)
    return given


def load_reference(
    definition: Definition, params: Mapping[str, Value], seed: int, resolve: Resolve
) -> Reference:
    """Of the forward pass. Raises UsageError, or whatever the user's code does."""
    found = resolve(definition.reference)
    function = torch_modes.ready(found, params, definition.arrays, definition.is_backward)
    if not callable(function):
        raise UsageError(
            f"{definition.origin}: reference: {definition.reference.name} is no function"
        )
    _seed_libraries(seed)
    given = _given_inputs(definition, params, resolve)
    with _at(definition.inputs_origin, "inputs"):
        return Reference(function, definition, Arguments.of(given, function))


def for_signature(forward: Reference, signature: Signature) -> Reference:
    gradients = list(signature.inputs.values())[len(forward.arguments.arrays) :]
    return forward.with_gradients([t for t in gradients if t]) if gradients else forward


class _Trial:
    """One call on the usual data. It is in pieces if the whole does not fit."""

    def __init__(self, reference: Reference, compute: Compute, is_backward: bool) -> None:
        self._reference, self._xp, self._is_backward = reference, compute.xp, is_backward
        arrays = reference.arguments.arrays.values()
        inputs = [self._xp.empty(array.tensor.shape, array.tensor.dtype) for array in arrays]
        reference.arguments.write(inputs, None, compute, positive=())
        try:
            self.values = pieces.in_pieces(self._xp, self._run, inputs)
        except MemoryError:
            raise
        except Exception:
            # Declared data may lie outside its domain.
            reference.arguments.write(inputs, None, compute, positive=range(len(inputs)))
            self.values = pieces.in_pieces(self._xp, self._run, inputs)
        self.flops, self.usage, self.is_random = Counter[str](), Usage(), True
        if reference.definition.arrays.startswith("torch"):
            # The second run is also the count. Compiled code may fail or differ under that.
            with suppress(Exception), flop_count.counting(self.usage) as flops:
                self.is_random = self._differs(self._run(inputs))
                self.flops = flops
        if self.is_random:
            self.is_random = self._differs(pieces.in_pieces(self._xp, self._run, inputs))

    def _run(self, inputs: Sequence[Array]) -> list[Array]:
        xp = self._xp
        result, given = self._reference.call(inputs, AS_WRITTEN, self._is_backward)

        def is_same(*arrays: Any) -> bool:
            a, b = (xp.ascontiguousarray(libraries.as_array(xp, x)).reshape(-1) for x in arrays)
            spans = Compute(chunk=16 * _COMPARED).spans(a.size)
            return all(xp.array_equal(a[s].view(np.uint8), b[s].view(np.uint8)) for s in spans)

        pairs = zip(given.items(), inputs, strict=True)
        changed = {name: x for (name, x), before in pairs if not is_same(x, before)}
        self.overwritten = {name: f"{name}_after" for name in changed}
        outputs, renamed = {}, dict[str, Argument]()
        for name, leaf in trees.leaves(result, "out"):
            if not (libraries.library_of(leaf) or trees.is_number(leaf)):
                raise UsageError(f"returns a {type(leaf).__name__}, which is no array or number")
            if any(leaf is array for array in changed.values()):
                renamed[name] = Constant(None)  # It is judged where it lies.
            else:
                renamed[name] = unique = f"{name}_out" if name in given else name
                outputs[unique] = leaf
        self.result = _renamed(
            trees.template_of(
                result, "out", lambda v: libraries.library_of(v) or trees.is_number(v)
            ),
            renamed,
        )
        outputs |= {self.overwritten[name]: array for name, array in changed.items()}
        self.types = {
            n: dtypes.name_of(getattr(x, "dtype", None) or np.asarray(x).dtype)
            for n, x in outputs.items()
        }
        return [values_in(xp, output) for output in outputs.values()]

    def tensors(self) -> dict[str, Tensor]:
        pairs = zip(self.types.items(), self.values, strict=True)
        return {name: Tensor(dtype, values.shape) for (name, dtype), values in pairs}

    def _differs(self, again: Sequence[Array]) -> bool:
        """Atomic additions may differ in their last bits from run to run, which is no fault."""
        xp = self._xp
        for tensor, first, second in zip(self.tensors().values(), self.values, again, strict=True):
            if first.shape != second.shape:
                return True
            step = first.size // _COMPARED | 1
            first, second = first.reshape(-1)[::step], second.reshape(-1)[::step]
            if first.dtype.kind not in "fc":
                differs = first != second
            else:
                sizes = xp.where(xp.isfinite(first), xp.abs(first), 0)
                slack = max(8 * dtypes.roundoff(tensor.dtype_name), 1e-4) * (sizes + sizes.mean())
                differs = xp.abs(first - second) > slack
            if first.size and float(differs.mean()) > 1e-3:
                return True
        return False


def _renamed(template: Argument, names: Mapping[str, Argument]) -> Argument:
    if isinstance(template, Nested):
        items = tuple(_renamed(item, names) for item in template.items)
        is_empty = all(isinstance(item, Constant) for item in items)
        return Constant(None) if is_empty else dataclasses.replace(template, items=items)
    return names[template] if isinstance(template, str) else template


def _scalars(arguments: Arguments, params: Mapping[str, Value]) -> dict[str, Scalar]:
    """The parameters, the scalar arguments, and each array's sizes and strides."""
    scalars = {n: value for n, value in params.items() if not isinstance(value, str)}
    scalars |= arguments.scalars
    for name, array in arguments.arrays.items():
        scalars.pop(name, None)
        for kind, numbers in (("shape", array.tensor.shape), ("stride", array.tensor.steps)):
            scalars = {**{f"{name}_{kind}{a}": n for a, n in enumerate(numbers)}, **scalars}
    own = [name for name in (*params, *arguments.scalars) if name in scalars]
    return {name: scalars[name] for name in (*own, *scalars)}


def describe(forward: Reference, params: Mapping[str, Value], compute: Compute) -> Signature:
    """Raises UsageError, or whatever the user's code does."""
    definition, reference = forward.definition, forward
    try:
        trial = _Trial(forward, compute, is_backward=False)
        counted = trial.flops
        if definition.is_backward:
            floats = [
                t for t in trial.tensors().values() if dtypes.kind_of(t.dtype_name) == "float"
            ]
            reference = forward.with_gradients(floats)
            trial = _Trial(reference, compute, is_backward=True)
            counted = trial.flops - counted  # That trial ran the forward pass too.
        if not trial.values:
            raise UsageError(
                "returns nothing and changes no argument, so there is nothing to check"
            )
        if trial.is_random:
            raise UsageError(
                "gives another result on the same inputs; draw random numbers among the inputs, "
                "and call .eval() on a module with dropout"
            )
    except UsageError as error:
        raise UsageError(f"{definition.origin}: the reference {error}") from None
    flops: Any = counted.total() or None
    if definition.flops:
        with _at(definition.flops.origin, "flops"):
            flops = declarations.evaluate(definition.flops, params)
            if not isinstance(flops, int | float) or not 0 <= flops < 1e30:
                raise ValueError(f"must be a number of operations, not {flops!r}")
    arguments = reference.arguments
    inputs = {name: array.tensor for name, array in arguments.arrays.items()}
    outputs = trial.tensors() | {after: inputs[name] for name, after in trial.overwritten.items()}
    return Signature(
        inputs,
        outputs,
        _scalars(arguments, params),
        arguments.positional,
        {name: tensor.distinct_bytes for name, tensor in (inputs | outputs).items()},
        None if flops is None else int(flops),
        trial.overwritten,
        result=trial.result,
        keywords=arguments.keywords,
        is_backward=definition.is_backward,
        has_infinity=any(bool(compute.xp.isinf(values).any()) for values in trial.values),
        flop_types=tuple(counted),
        weight_bytes=trial.usage.weight_bytes(forward.function),
        defaults_to_tf32=trial.usage.defaults_to_tf32,
    )

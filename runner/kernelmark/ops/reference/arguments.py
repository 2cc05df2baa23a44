"""A reference's arguments: which are arrays, how they are passed, and what values they may take."""

from __future__ import annotations

import contextlib
import functools
import inspect
import sys
from collections.abc import Callable, Container, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from kernelmark.model import dtypes
from kernelmark.model.errors import unknown
from kernelmark.model.formats import Array
from kernelmark.model.signature import Argument, Scalar, Tensor
from kernelmark.ops import libraries, random_data, trees
from kernelmark.ops.compute import Compute
from kernelmark.ops.numbers import compact_values, encoded
from kernelmark.ops.reference import declarations
from kernelmark.ops.reference.declarations import Declared
from kernelmark.ops.reference_runs import is_float

WHOLE_RANGE = "integers from their type's whole range"
REDRAWN = "the same kind of values, drawn again"
_ENOUGH_TO_TELL = 16  # Elements, so that no structure is there by chance.
_FEW_ARRAYS = 4  # Trying each by itself costs a run of the reference.


@dataclass(frozen=True)
class Given:
    """An array with values of the user's own."""

    tensor: Tensor
    values: Array  # Of any library.
    is_fixed: bool = False  # As a real file is, whose values have a meaning.

    @functools.cached_property
    def is_free(self) -> bool:
        """Of floats: whether other values would do."""
        if self.is_fixed or self.tensor.size < 2:
            return False
        is_on_gpu = libraries.library_of(self.values) in ("cupy", "torch.cuda")
        xp = sys.modules.get("cupy", np) if is_on_gpu else np
        values = compact_values(xp, libraries.as_array(xp, self.values), self.tensor.dtype_name)
        if not xp.isfinite(values).all():
            return False  # An additive mask.
        are_labels = bool(((values == 0) | (values == 1) | (values == -1)).all())
        return not are_labels or bool((values == values.reshape(-1)[:1]).all())


Input = Declared | Given


def _is_array(value: object) -> object:
    return isinstance(value, Declared | Given) or libraries.library_of(value)


@dataclass(frozen=True)
class Arguments:
    arrays: Mapping[str, Input]
    scalars: Mapping[str, Scalar]
    positional: tuple[Argument, ...]
    keywords: Mapping[str, Argument]

    @classmethod
    def of(cls, given: object, reference: Callable[..., object]) -> Arguments:
        """From a tuple, or from a dict. Raises ValueError if the reference cannot take them."""
        named, count = _bind(given, getattr(reference, "forward", reference))
        arrays: dict[str, Input] = {}
        for name, leaf in (pair for key in named for pair in trees.leaves(named[key], key)):
            if isinstance(leaf, Declared | Given):
                arrays[name] = leaf
            elif libraries.library_of(leaf):
                arrays[name] = Given(libraries.tensor_of(leaf), leaf)
        numbers = {n: v.item() if isinstance(v, np.generic) else v for n, v in named.items()}
        scalars = {name: v for name, v in numbers.items() if isinstance(v, bool | int | float)}
        templates = [(n, trees.template_of(value, n, _is_array)) for n, value in named.items()]
        return cls(arrays, scalars, tuple(t for _, t in templates[:count]), dict(templates[count:]))

    def varies(self) -> list[bool]:
        """For each array, whether other datasets give it other values."""
        return [_is_free_float(array) for array in self.arrays.values()]

    def sign_choices(self) -> list[tuple[int, ...]]:
        """Which arrays to keep positive, from none to all, until the reference accepts them.

        A variance must be positive, but if the data beside it were too, faults would stay hidden.
        """
        arrays = self.arrays.values()
        floats = tuple(number for number, array in enumerate(arrays) if is_float(array.tensor))
        singles = [(number,) for number in floats] if len(floats) <= _FEW_ARRAYS else []
        return list(dict.fromkeys([(), *singles, floats[1:], floats]))

    def write(
        self, inputs: Sequence[Array], kind: str | None, compute: Compute, positive: Container[int]
    ) -> None:
        """The arrays numbered in `positive` stay so, if they may have been meant to be."""
        xp = compute.xp
        for stream, (target, array) in enumerate(zip(inputs, self.arrays.values(), strict=True)):
            name, keeps_signs = array.tensor.dtype_name, stream in positive
            draw = random_data.FLOAT_KINDS.get(kind or "") if _is_free_float(array) else None
            if isinstance(array, Given):
                values = libraries.as_array(xp, array.values)
                if kind == REDRAWN and _is_free_float(array):
                    draw = random_data.resampled(compact_values(xp, values, name))
                if draw:
                    values = _like(values, name, draw, compute, stream, keeps_signs)
            else:
                if kind == WHOLE_RANGE and has_free_integers(array):
                    draw = random_data.any_bits(name)
                values = declarations.draw(array, draw, compute, stream)
                if keeps_signs and _is_free_float(array):
                    values = encoded(xp.abs(compact_values(xp, values, name)), name)
            target[...] = values


def has_free_integers(array: Input) -> bool:
    is_integer = dtypes.kind_of(array.tensor.dtype_name) == "integer"
    return is_integer and isinstance(array, Declared) and array.is_free


def _is_free_float(array: Input) -> bool:
    return is_float(array.tensor) and array.is_free


def has_structure(xp: Any, values: Array) -> bool:
    """One that a change to a single element would break."""
    return _is_sorted(values) or _is_symmetric(xp, values) or _sums_to_one(xp, values)


def _is_sorted(values: Array) -> bool:
    is_long = values.dtype.kind == "f" and values.ndim > 0 and values.shape[-1] >= 8
    return is_long and bool((values[..., 1:] >= values[..., :-1]).all())


def _is_symmetric(xp: Any, values: Array) -> bool:
    is_square = values.ndim >= 2 and values.shape[-1] == values.shape[-2] > 1
    # A corner first, since the whole needs several copies.
    parts = (values[..., :8, :8], values) if is_square else ()
    return is_square and all(xp.allclose(part, part.swapaxes(-1, -2).conj()) for part in parts)


def _sums_to_one(xp: Any, values: Array) -> bool:
    is_long = values.dtype.kind == "f" and values.size >= _ENOUGH_TO_TELL and values.shape[-1] > 1
    return is_long and bool((xp.abs(values.sum(-1) - 1) <= 0.01).all() and (values >= 0).all())


def _like(
    given: Array,
    name: str,
    draw: random_data.Draw,
    compute: Compute,
    stream: int,
    keeps_signs: bool,
) -> Array:
    """Other values, with the structure that a kernel may rely on: zeros, order, symmetry, sums."""
    xp, usual = compute.xp, compact_values(compute.xp, given, name)
    values = xp.empty(usual.shape, usual.dtype)
    random_data.write(values, usual.dtype.name, draw, compute, stream)
    is_real, is_constant = usual.dtype.kind == "f", bool((usual == usual.reshape(-1)[0]).all())
    if keeps_signs and is_real and bool((usual >= 0).all()):
        xp.abs(values, out=values)
    if is_constant:
        return encoded(values, name)
    if _is_sorted(usual):
        return encoded(xp.sort(values, axis=-1), name)
    if _is_symmetric(xp, usual):
        # It may be positive definite too. Scaling keeps that, and so does negating some of the
        # rows together with their columns, which leaves the eigenvalues as they are.
        signs = xp.where(values[..., :1].real < 0, -1.0, 1.0)
        scale = float(xp.abs(values).mean())
        return encoded(usual * scale * signs * signs.swapaxes(-1, -2), name)
    if int(xp.count_nonzero(usual)) < 0.95 * usual.size:
        values = xp.where(usual == 0, 0, values)
    if _sums_to_one(xp, usual):
        values = xp.abs(values) + (usual != 0) * usual.dtype.type(1e-3)
        values /= values.sum(-1, keepdims=True)
    return encoded(values, name)


def _bind(given: object, function: Callable[..., object]) -> tuple[dict[str, Any], int]:
    """The arguments by name, and how many of them go by position."""
    if not isinstance(given, Mapping | tuple | list):
        given = (given,)
    values = list(given.values() if isinstance(given, Mapping) else given)
    names = list(map(str, given)) if isinstance(given, Mapping) else []
    try:
        signature = inspect.signature(function)
    except (TypeError, ValueError):
        # Most compiled functions do not say what they take.
        return dict(zip(names or map("x{}".format, range(len(values))), values, strict=True)), len(
            values
        )
    if names:
        with contextlib.suppress(TypeError):
            bound = signature.bind(**dict(zip(names, values, strict=True)))
            ordered = [name for name in signature.parameters if name in names]
            ordered += [name for name in names if name not in ordered]
            return {name: values[names.index(name)] for name in ordered}, len(bound.args)
    try:
        signature.bind(*values)
    except TypeError as error:
        raise ValueError(
            f"the reference takes {signature}, not these {len(values)}: {error}"
        ) from None
    usual = [p.name for p in signature.parameters.values() if p.kind < p.VAR_POSITIONAL]
    if misplaced := [n for n, own in zip(names, usual, strict=False) if n != own and n in usual]:
        stray = next((name for name in names if name not in signature.parameters), misplaced[0])
        raise ValueError(unknown("argument", stray, signature.parameters))
    usual += map("x{}".format, range(len(usual), len(values)))
    return dict(zip(names or usual, values, strict=False)), len(values)

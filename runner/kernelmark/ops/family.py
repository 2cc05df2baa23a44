"""An operation's class as a suite sees it: parameters to read, and a spec for each choice."""

from __future__ import annotations

import dataclasses
import functools
import inspect
import typing
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Literal, Protocol

from kernelmark.model import values
from kernelmark.model.case import OperationSpec
from kernelmark.model.kernel import Kernel, Symbol
from kernelmark.model.values import ByteCount, Value
from kernelmark.ops.built_in import OPERATIONS
from kernelmark.ops.contract import Operation, Unverified

_READERS_BY_TYPE: dict[object, Callable[[str], Value]] = {
    bool: values.truth,
    int: values.integer,
    float: values.real,
    str: values.name,
}


@dataclass(frozen=True)
class Outline:
    name: str
    kernels: tuple[Kernel, ...]
    params: tuple[str, ...]
    required_params: tuple[str, ...]
    roundings: tuple[str, ...]


class BadSize(ValueError):
    """Holds a parameter's name, and the number of bytes of which it must be a multiple."""


class Family(Protocol):
    """A user's class is behind this in a worker, so that reading a suite runs none of its code."""

    @property
    def outline(self) -> Outline: ...

    def read(self, param: str, text: str) -> Value:
        """Raises ValueError, as does the next."""

    def spec(self, params: Mapping[str, Value]) -> OperationSpec: ...


class ClassFamily:
    def __init__(self, operation: type[Operation], symbol: Symbol | None = None) -> None:
        self._operation, self._symbol = operation, symbol
        self._fields = {field.name: field for field in dataclasses.fields(operation)}
        required = (n for n, field in self._fields.items() if field.default is dataclasses.MISSING)
        self.outline = Outline(
            operation.name,
            operation.kernels,
            tuple(self._fields),
            tuple(required),
            operation.roundings(),
        )
        self._built_in = next((n for n, c in OPERATIONS.items() if issubclass(operation, c)), None)

    @functools.cached_property
    def _types(self) -> dict[str, object]:
        return typing.get_type_hints(self._operation)

    def read(self, param: str, text: str) -> Value:
        """With the field's own reader, or else one that suits its type."""
        if reader := self._fields[param].metadata.get("read"):
            return typing.cast(Value, reader(text))
        kind = self._types[param]
        if typing.get_origin(kind) is Literal:
            options: dict[str, Value] = {str(option): option for option in typing.get_args(kind)}
            return options[values.Choice(*options)(text)]
        if kind not in _READERS_BY_TYPE:
            raise ValueError(f"a parameter must be a bool, int, float, str or Literal, not {kind}")
        return _READERS_BY_TYPE[kind](text)

    def make(self, params: Mapping[str, Value]) -> Operation:
        """A scalar has the type that the class declares, even where its default is `2`."""
        given = {name: params.get(name, field.default) for name, field in self._fields.items()}
        if self._symbol:
            reals = (n for n in given if self._types[n] is float and isinstance(given[n], int))
            given |= {name: float(given[name]) for name in reals}  # type: ignore[arg-type]
        return self._operation(**given)

    def spec(self, params: Mapping[str, Value]) -> OperationSpec:
        counts = dict(params)
        for name, value in params.items():
            if isinstance(value, ByteCount):
                first_input = next(iter(self.make({**counts, name: 1}).named_arrays[0].values()))
                unit = first_input.nbytes if first_input else 1
                if value % unit:
                    raise BadSize(name, unit)
                counts[name] = value // unit
        op = self.make(counts)
        return OperationSpec(
            op.name, op.params, op.signature(), self._built_in, self._symbol, op.reference_bytes()
        )


@functools.cache
def built_in_family(name: str | None) -> ClassFamily:
    return ClassFamily(OPERATIONS.get(name or "", Unverified))


def users_family(found: object, symbol: Symbol) -> ClassFamily:
    """Of what the symbol names. Raises ValueError."""
    if not (isinstance(found, type) and issubclass(found, Operation)):
        raise ValueError(f"{symbol.name} must be a subclass of kernelmark.ArrayOperation")
    if inspect.isabstract(found):
        missing = ", ".join(sorted(found.__abstractmethods__))
        raise ValueError(f"{symbol.name} must define {missing}")
    for ancestor in reversed(found.__mro__):
        if issubclass(ancestor, Operation) and "__dataclass_fields__" not in vars(ancestor):
            dataclasses.dataclass(frozen=True)(ancestor)
    if "name" not in vars(found):
        found.name = found.__name__.lower()
    return ClassFamily(found, symbol)

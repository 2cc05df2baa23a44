"""The points that a suite's `params` and `cases` span."""

import dataclasses
import functools
import itertools
import math
import typing
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Literal

from kernelmark import _core
from kernelmark.model import values
from kernelmark.model.case import Value
from kernelmark.model.values import ByteCount
from kernelmark.ops.contract import Operation
from kernelmark.suite.document import Entry, Node
from kernelmark.suite.reader import Reader, check_case_count, check_keys, check_name
from kernelmark.worker import user_code

Axis = list[tuple[Value, Node]]


@dataclass(frozen=True)
class Point:
    op: Operation
    size_origin: str


def param_names(op: type[Operation]) -> list[str]:
    return [field.name for field in dataclasses.fields(op)]


_READERS_BY_TYPE: dict[object, Callable[[str], Value]] = {
    int: values.count,
    float: values.real,
    str: check_name,
}

_type_hints = functools.cache(typing.get_type_hints)


def _read_param(op: type[Operation], field: dataclasses.Field[Any], text: str) -> Any:
    """With the field's own reader, or else one that suits its type."""
    if "read" in field.metadata:
        return field.metadata["read"](text)
    kind = _type_hints(op)[field.name]
    if typing.get_origin(kind) is Literal:
        options = {str(option): option for option in typing.get_args(kind)}
        return options[values.Choice(*options)(text)]
    if kind not in _READERS_BY_TYPE:
        raise ValueError(f"a parameter must be an int, a float, a str or a Literal, not {kind}")
    return _READERS_BY_TYPE[kind](text)


def _check_buffers(op: Operation) -> None:
    """Raises ValueError for a user's operation that the engine could not run."""
    try:
        inputs, outputs, traffic = op.inputs(), op.outputs(), op.traffic()
    except Exception as error:
        raise ValueError(user_code.describe_error(error)) from None
    if len(inputs) > _core.MAX_INPUTS or len(outputs) > _core.MAX_OUTPUTS:
        raise ValueError(f"the most is {_core.MAX_INPUTS} inputs and {_core.MAX_OUTPUTS} outputs")
    if op.in_place and not (inputs and outputs and inputs[0] == outputs[0]):
        raise ValueError("in place, the first output must be the same Tensor as the first input")
    for tensors, sizes in zip((inputs, outputs), traffic, strict=True):
        for tensor, size in itertools.zip_longest(tensors, sizes):
            if not 0 <= (size or 0) <= (tensor.nbytes if tensor else 0):
                raise ValueError("`traffic` must stay within the size of each buffer")


class Space:
    """Read and counted without being expanded."""

    def __init__(
        self,
        op: type[Operation],
        suite: Node,
        params: Mapping[str, Entry],
        cases: Node | None,
        overrides: Mapping[str, Entry],
        reader: Reader,
    ) -> None:
        self._op, self._suite, self._reader = op, suite, reader
        self._fields = {field.name: field for field in dataclasses.fields(op)}
        forced = self._axes({k: entry for k, entry in overrides.items() if k in self._fields})
        shared = self._axes({k: entry for k, entry in params.items() if k not in forced})
        self._grids, self.count = [], 0
        for case in cases.items("cases") if cases else [Node({}, suite.origin)]:
            entries = case.entries("each of `cases`")
            grid = (
                shared | self._axes({k: e for k, e in entries.items() if k not in forced}) | forced
            )
            for name, field in self._fields.items():
                if name not in grid and field.default is dataclasses.MISSING:
                    raise case.error(f"{op.name} needs the parameter {name!r} under `params`")
            self._grids.append(grid)
            self.count += math.prod(map(len, grid.values()))
            check_case_count(self.count, suite)

    def _axes(self, entries: Mapping[str, Entry]) -> dict[str, Axis]:
        check_keys(entries, self._fields, f"{self._op.name} parameter")
        # Before any is read, since that takes long for as many values as a file can hold.
        lengths = (len(entry.node.items(name)) for name, entry in entries.items())
        check_case_count(math.prod(lengths), self._suite)
        return {
            name: self._reader.axis(
                entry.node, name, functools.partial(_read_param, self._op, self._fields[name])
            )
            for name, entry in entries.items()
        }

    def points(self) -> list[Point]:
        """Without repeats, such as `1Ki` beside `1024`."""
        return list({point.op: point for point in self._every_point()}.values())

    def _every_point(self) -> Iterator[Point]:
        for grid in self._grids:
            for combination in itertools.product(*grid.values()):
                chosen = dict(zip(grid, combination, strict=True))
                sizes = [
                    (value, node.origin) for value, node in combination if isinstance(value, int)
                ]
                yield Point(self._operation(chosen), max(sizes, default=(0, self._suite.origin))[1])

    def _operation(self, chosen: Mapping[str, tuple[Value, Node]]) -> Operation:
        op = self._op(**{name: value for name, (value, _) in chosen.items()})
        for name, (value, node) in chosen.items():
            if isinstance(value, ByteCount):
                first_input = dataclasses.replace(op, **{name: 1}).inputs()[0]
                unit = first_input.nbytes if first_input else 1
                if value % unit:
                    raise node.error(f"{name}: {node.value} is no multiple of {unit} bytes")
                op = dataclasses.replace(op, **{name: value // unit})
        try:
            _check_buffers(op)
        except ValueError as error:
            raise self._suite.error(f"{op.name}: {error}") from None
        return op

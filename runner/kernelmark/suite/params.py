"""The points that a suite's `params` and `cases` span."""

import functools
import itertools
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from kernelmark.model.case import OperationSpec
from kernelmark.model.values import Value
from kernelmark.ops.family import BadSize, Family
from kernelmark.suite.document import Entry, Node
from kernelmark.suite.reader import Reader, check_case_count, check_keys

Axis = list[tuple[Value, Node]]


@dataclass(frozen=True)
class Point:
    op: OperationSpec
    size_origin: str


class Space:
    """Read and counted without being expanded."""

    def __init__(
        self,
        family: Family,
        suite: Node,
        params: Mapping[str, Entry],
        cases: Node | None,
        overrides: Mapping[str, Entry],
        reader: Reader,
    ) -> None:
        self._family, self._suite, self._reader = family, suite, reader
        self._op = op = family.outline
        forced = self._axes({k: entry for k, entry in overrides.items() if k in op.params})
        shared = self._axes({k: entry for k, entry in params.items() if k not in forced})
        self._grids, self.count = [], 0
        for case in cases.items("cases") if cases else [Node({}, suite.origin)]:
            entries = case.entries("each of `cases`")
            grid = (
                shared | self._axes({k: e for k, e in entries.items() if k not in forced}) | forced
            )
            for name in op.required_params:
                if name not in grid:
                    raise case.error(f"{op.name} needs the parameter {name!r} under `params`")
            self._grids.append(grid)
            self.count += math.prod(map(len, grid.values()))
            check_case_count(self.count, suite)

    def _axes(self, entries: Mapping[str, Entry]) -> dict[str, Axis]:
        check_keys(entries, self._op.params, f"{self._op.name} parameter")
        # Before any is read, since that takes long for as many values as a file can hold.
        lengths = (len(entry.node.items(name)) for name, entry in entries.items())
        check_case_count(math.prod(lengths), self._suite)
        return {
            name: self._reader.axis(entry.node, name, functools.partial(self._family.read, name))
            for name, entry in entries.items()
        }

    def points(self) -> list[Point]:
        """Without repeats, such as `1Ki` beside `1024`."""
        return list(
            {tuple(point.op.params.values()): point for point in self._every_point()}.values()
        )

    def _every_point(self) -> Iterator[Point]:
        for grid in self._grids:
            for combination in itertools.product(*grid.values()):
                chosen = dict(zip(grid, combination, strict=True))
                sizes = [
                    (value, node.origin) for value, node in combination if isinstance(value, int)
                ]
                yield Point(self._operation(chosen), max(sizes, default=(0, self._suite.origin))[1])

    def _operation(self, chosen: Mapping[str, tuple[Value, Node]]) -> OperationSpec:
        try:
            return self._family.spec({name: value for name, (value, _) in chosen.items()})
        except BadSize as error:
            name, unit = error.args
            node = chosen[name][1]
            raise node.error(f"{name}: {node.value} is no multiple of {unit} bytes") from None
        except ValueError as error:
            raise self._suite.error(f"{self._op.name}: {error}") from None

"""The launches that make up each OpenCL kernel. The sources are the .cl files under cpp/."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from kernelmark import _core
from kernelmark.model.formats import FORMATS
from kernelmark.model.values import Value
from kernelmark.ops.kernel_lists import sized_variant
from kernelmark.ops.sum import OPENCL_LADDER, WORK_GROUP_SIZES


class Target(NamedTuple):
    is_cpu: bool
    compute_units: int
    largest_work_group: int
    has_float64: bool
    cache_bytes: int


@dataclass(frozen=True, eq=False)
class Scratch:
    size: int


Operand = Literal["input", "output"] | Scratch


class Launch(NamedTuple):
    file: str
    function: str
    defines: Mapping[str, Value]
    groups: int
    work_group: int
    operands: tuple[Operand, ...]
    counts: tuple[int, ...]  # With these at zero, the kernel writes nothing.


# Takes the `ints` of a km_call.
Plan = Callable[[Target, Sequence[int]], Iterator[Launch]]

_GROUPS_PER_UNIT = 16
# Less than this is not worth waking a CPU's thread for.
_LEAST_SLICE_BYTES = 128 << 10


def _ceil_div(count: int, unit: int) -> int:
    return -(-count // unit)


class Walk(NamedTuple):
    """How a buffer is dealt out to work-items, as common.cl describes."""

    work_group: int
    depth: int
    groups_per_unit: int | None = None  # None for so many groups that each makes one pass.
    streams_stores: bool = False

    def launch(
        self, target: Target, function: str, size: int, *operands: Operand, **defines: Value
    ) -> Launch:
        """Over `size` bytes."""
        work_group = min(self.work_group, 1 << target.largest_work_group.bit_length() - 1)
        lanes = 16 if target.is_cpu else 4
        tiles = max(1, _ceil_div(size, 4 * lanes * work_group * self.depth))
        groups = tiles
        if self.groups_per_unit:
            groups = min(tiles, self.groups_per_unit * target.compute_units)
        if target.is_cpu:
            groups = min(groups, max(1, size // _LEAST_SLICE_BYTES))
        defines |= {"WORK_GROUP": work_group, "LANES": lanes, "DEPTH": self.depth}
        defines |= {"ON_CPU": int(target.is_cpu), "STREAMS_STORES": int(self.streams_stores)}
        counts = size, _ceil_div(tiles, groups) * work_group
        file = function.partition("_")[0] + ".cl"
        return Launch(file, function, defines, groups, work_group, operands, counts)


def _ladder(step: str, work_group: int, target: Target, ints: Sequence[int]) -> Iterator[Launch]:
    """Each pass leaves one partial sum for each group, until there is one group."""
    count, defines = ints[0], {"WORK_GROUP": work_group}
    values: Operand = "input"
    while True:
        groups = _ceil_div(count, work_group * OPENCL_LADDER[step])
        if step == "brent":
            most = _GROUPS_PER_UNIT * target.compute_units
            groups = min(groups, most) if values == "input" else 1
        partials = Scratch(4 * groups)
        operands: tuple[Operand, ...] = values, partials, "output"
        yield Launch("ladder.cl", step, defines, groups, work_group, operands, (count,))
        if groups == 1:
            return
        count, values = groups, partials


def _tuned_sum(target: Target, ints: Sequence[int]) -> Iterator[Launch]:
    walk = Walk(1, 4, 4) if target.is_cpu else Walk(256, 2, 8)
    partials = Scratch(8 * (walk.groups_per_unit or 1) * target.compute_units)
    first = walk.launch(target, "sum_shares", 4 * ints[0], "input", partials, "output")
    yield first
    if first.groups > 1:
        operands: tuple[Operand, ...] = partials, "output"
        yield first._replace(
            function="sum_partials", groups=1, operands=operands, counts=(first.groups,)
        )


def _tuned_relu(target: Target, ints: Sequence[int]) -> Iterator[Launch]:
    format = next(format for format in FORMATS.values() if format.id == ints[1])
    size = ints[0] * format.bits // 8
    minus_infinity = np.array(-np.inf, format.element).view(f"int{format.bits}")
    walk = Walk(1, 4, 4, 2 * size > target.cache_bytes) if target.is_cpu else Walk(256, 1)
    defines = {"CODE_BITS": format.bits, "MINUS_INFINITY": int(minus_infinity)}
    yield walk.launch(target, "relu_codes", size, "input", "output", **defines)


def _limit(walk: Walk, target: Target, ints: Sequence[int]) -> Iterator[Launch]:
    """Sum and ReLU have one input, and no output or one of the same size."""
    if any(ints[_core.MAX_INPUTS :]):
        yield walk.launch(target, "limit_copy", ints[0], "input", "output")
    else:
        yield walk.launch(target, "limit_read", ints[0], "input", Scratch(4))


def _limit_walks(target: Target, op: str) -> list[Walk]:
    if not target.is_cpu:
        return [Walk(256, 1), Walk(1024, 1), Walk(256, 2), Walk(256, 4), Walk(256, 4, 32)]
    if op == "read_limit":
        return [Walk(1, depth, 4) for depth in (1, 4, 8)]
    return [Walk(1, depth, 4, streams) for depth in (1, 4) for streams in (False, True)]


def kernels_for(target: Target) -> dict[tuple[str, str], Plan | str]:
    """For each (op, variant), its plan or why it has none."""
    too_large = f"the device's work-groups have at most {target.largest_work_group} items"
    kernels: dict[tuple[str, str], Plan | str] = {
        ("sum", "tuned"): _tuned_sum if target.has_float64 else "the device has no float64",
        ("relu", "tuned"): _tuned_relu,
    }
    for step in OPENCL_LADDER:
        for size in WORK_GROUP_SIZES:
            fits = size <= target.largest_work_group
            key = "sum", sized_variant(step, "work_group", size)
            kernels[key] = functools.partial(_ladder, step, size) if fits else too_large
    for op in ("read_limit", "copy_limit"):
        for walk in _limit_walks(target, op):
            kernels[op, str(walk)] = functools.partial(_limit, walk)
    return kernels

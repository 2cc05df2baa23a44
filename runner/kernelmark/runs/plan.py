"""Deciding what can run on this machine, before anything does."""

import dataclasses
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from kernelmark.backends import interop, limit_calls
from kernelmark.backends.base import Inventory
from kernelmark.backends.buffers import spare_inputs
from kernelmark.backends.registry import BACKENDS
from kernelmark.build.toolchains import missing_compiler
from kernelmark.model.case import Case, Device, Group
from kernelmark.model.errors import CaseFailed, UsageError
from kernelmark.model.kernel import Benchmark, Native, UserSource
from kernelmark.model.values import name_parts, show_bytes, show_value
from kernelmark.ops.reference import parts
from kernelmark.report.model import Skip
from kernelmark.worker.group_workers import has_room_for_spares, how_it_failed
from kernelmark.worker.judge_server import JudgeServer
from kernelmark.worker.pool import Pool

Inventories = Callable[[str, Device | None], Inventory]

# For the reference's chunks, and for the libraries that a worker loads.
_SPARE_BYTES = 256 << 20


@dataclass(frozen=True)
class Plan:
    groups: list[Group]
    skipped: list[Skip]


_POSIX_CLASSES = {
    **{"alnum": "0-9A-Za-z", "alpha": "A-Za-z", "blank": r" \t", "cntrl": r"\x00-\x1f\x7f"},
    **{"digit": "0-9", "graph": "!-~", "lower": "a-z", "print": " -~", "space": r"\s"},
    **{"punct": r"!-/:-@\[-`{-~", "upper": "A-Z", "xdigit": "0-9A-Fa-f"},
}


def name_filter(pattern: str | None) -> Callable[[str], bool]:
    """Whether `pattern` is found in a name; with a leading `-`, whether it is not."""
    if not pattern or pattern == "all":
        return lambda name: True
    # Google Benchmark's filters may have classes such as [[:digit:]].
    plain = re.sub(r"\[:(\w+):\]", lambda m: _POSIX_CLASSES.get(m[1], m[0]), pattern)
    try:
        search = re.compile(plain.removeprefix("-")).search
    except re.error as error:
        raise UsageError(f"--filter: {pattern!r} is no regular expression: {error}") from None
    return lambda name: bool(search(name)) != pattern.startswith("-")


def select(groups: Iterable[Group], pattern: str | None) -> list[Group]:
    is_wanted = name_filter(pattern)
    narrowed = (group.only(lambda case: is_wanted(case.name)) for group in groups)
    if selected := [group for group in narrowed if group.cases]:
        return selected
    raise UsageError(f"--filter: no case matches {pattern!r}; `bench list` shows the names")


def reason_to_skip(group: Group, case: Case, inventories: Inventories) -> str | None:
    inventory, code = inventories(group.backend, group.device), case.kernel.code
    if reason := inventory.unavailable or case.kernel.mismatch(group.op.params):
        return reason
    if (definition := group.op.definition) and (
        reason := interop.missing_library(definition.arrays)
    ):
        return reason
    if isinstance(code, Native):
        found = inventory.natives[code.op, code.variant]
        return found if isinstance(found, str) else None
    if isinstance(code, Benchmark):
        return None
    if isinstance(code, UserSource):
        return missing_compiler(code)
    return interop.missing_library(code.arrays)


def make_plan(groups: Iterable[Group], pool: Pool, sides: int) -> Plan:
    """Users' kernels run on that many sides: two against a revision."""
    plan, inventories = Plan([], []), pool.inventory
    for group in groups:
        runnable = []
        for case in group.cases:
            if reason := reason_to_skip(group, case, inventories):
                plan.skipped.append(Skip(case.name, case.kernel.name, reason))
            else:
                runnable.append(case)
        if runnable:
            group = dataclasses.replace(group, cases=tuple(runnable))
            # A problem waits for its turn: there are hundreds, and each takes seconds to load.
            plan.groups.append(group if group.op.is_problem else prepared(group, pool, sides))
    return plan


def prepared(group: Group, pool: Pool, sides: int = 1) -> Group:
    """With its signature. Raises UsageError if it cannot run as it is written."""
    group = _described(group, pool)
    _check_in_place(group)
    _check_memory(group, pool.inventory(group.backend, group.device), sides)
    return group


def _described(group: Group, pool: Pool) -> Group:
    """Runs a reference function for its signature, so that its faults show before any timing."""
    if not (definition := group.op.definition):
        return group
    try:
        judge = pool.judge(group.backend, pool.index(group.backend, group.device), definition)
        timeout = group.settings.timeout
        found = judge.call(timeout, JudgeServer.describe, group.op, group.settings.seed)
    except CaseFailed as failure:
        at = f" at {', '.join(name_parts(group.op.params))}" * bool(group.op.params)
        is_for_torch = definition.arrays == "numpy" and re.search("torch|Tensor", failure.message)
        hint = "\nIt was given NumPy arrays; for tensors, set `arrays: torch`" * bool(is_for_torch)
        raise UsageError(
            f"{definition.origin}: the reference{at} {how_it_failed(failure)}{hint}"
        ) from None
    if isinstance(found, UsageError):
        raise found
    op = dataclasses.replace(group.op, signature=found, reference_bytes=parts.bytes_needed(found))
    return dataclasses.replace(group, op=op)


def _check_in_place(group: Group) -> None:
    for kernel in (case.kernel for case in group.cases):
        try:
            if kernel.in_place:
                group.op.signature.overwriting(kernel.in_place)
        except ValueError as error:
            raise UsageError(f"{group.size_origin}: in_place of {kernel.name}: {error}") from None


def _check_memory(group: Group, inventory: Inventory, sides: int) -> None:
    backend, signature = BACKENDS[group.backend], group.op.signature
    ring = backend.ring(group, inventory)
    # A close call doubles the processes for a while.
    processes = (
        (2 if group.settings.retry_time else 1)
        * sides
        * len({case.kernel.name for case in group.cases if case.kernel.is_users})
    )
    needed = ring.total_bytes(signature) + _SPARE_BYTES + (1 + processes) * backend.process_bytes
    if stand_in := limit_calls.stand_in(signature):
        needed += ring.total_bytes(stand_in)
    if processes and has_room_for_spares(group, inventory):
        spare, spare_ring = spare_inputs(signature, ring)
        needed += 2 * spare_ring.total_bytes(spare)
    needed += group.op.reference_bytes
    if needed > inventory.memory_bytes:
        params = ", ".join(f"{name} {show_value(value)}" for name, value in group.op.params.items())
        reference = (
            f", {show_bytes(size)} of it for the reference"
            if (size := group.op.reference_bytes)
            else ""
        )
        raise UsageError(
            f"{group.size_origin}: the dataset ({params}) needs {show_bytes(needed)} of "
            f"{group.backend} memory{reference}, but {show_bytes(inventory.memory_bytes)} "
            "is available"
        )

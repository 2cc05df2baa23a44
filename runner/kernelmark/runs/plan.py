"""Deciding what can run on this machine, before anything does."""

import dataclasses
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from kernelmark.backends import BACKENDS, interop
from kernelmark.backends.base import Inventory
from kernelmark.backends.buffers import Ring
from kernelmark.build.compiler import missing_compiler
from kernelmark.model.case import Case, Device, Group, Native, UserSource, show_value
from kernelmark.model.errors import UsageError
from kernelmark.model.values import show_bytes
from kernelmark.report.model import Skip

Inventories = Callable[[str, Device | None], Inventory]

# For the reference's chunks, and for the libraries that a worker loads.
_SPARE_BYTES = 256 << 20


@dataclass(frozen=True)
class Plan:
    groups: list[Group]
    skipped: list[Skip]


def select(groups: Iterable[Group], pattern: str | None) -> list[Group]:
    """The cases in whose names `pattern` is found; with a leading `-`, the others."""
    if not pattern or pattern == "all":
        return list(groups)
    wanted = not pattern.startswith("-")
    try:
        search = re.compile(pattern.removeprefix("-")).search
    except re.error as error:
        raise UsageError(f"--filter: {pattern!r} is no regular expression: {error}") from None
    narrowed = (g.only(lambda case: bool(search(case.name)) == wanted) for g in groups)
    if selected := [group for group in narrowed if group.cases]:
        return selected
    raise UsageError(f"--filter: no case matches {pattern!r}; `bench list` shows the names")


def obstacle(group: Group, case: Case, inventories: Inventories) -> str | None:
    inventory, code = inventories(group.backend, group.device), case.kernel.code
    if reason := inventory.obstacle or case.kernel.mismatch(group.op.params):
        return reason
    if isinstance(code, Native):
        found = inventory.natives[code.op, code.variant]
        return found if isinstance(found, str) else None
    if isinstance(code, UserSource):
        return missing_compiler(code)
    return interop.missing_library(code.arrays)


def make_plan(groups: Iterable[Group], inventories: Inventories, are_twinned: bool) -> Plan:
    """With `are_twinned`, users' kernels will run in two workers at once."""
    plan = Plan([], [])
    for group in groups:
        runnable = []
        for case in group.cases:
            if reason := obstacle(group, case, inventories):
                plan.skipped.append(Skip(case.name, case.kernel.name, reason))
            else:
                runnable.append(case)
        if runnable:
            copies = 1 + (are_twinned and any(case.kernel.is_users for case in runnable))
            _check_memory(group, inventories(group.backend, group.device), copies)
            plan.groups.append(dataclasses.replace(group, cases=tuple(runnable)))
    return plan


def _check_memory(group: Group, inventory: Inventory, copies: int) -> None:
    ring = Ring.of(group, BACKENDS[group.backend], inventory)
    needed = copies * (ring.total_bytes(group.op) + _SPARE_BYTES)
    if needed > inventory.memory_bytes:
        params = ", ".join(f"{name} {show_value(value)}" for name, value in group.op.params.items())
        raise UsageError(
            f"{group.size_origin}: the dataset ({params}) needs {show_bytes(needed)} of "
            f"{group.backend} memory, but {show_bytes(inventory.memory_bytes)} is available"
        )

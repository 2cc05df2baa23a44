"""Cutting a run into shards, in the same way on every machine."""

from __future__ import annotations

import heapq
import math
import re
from collections.abc import Hashable, Iterable, Sequence
from pathlib import Path
from typing import Any

from kernelmark.model.case import Group
from kernelmark.model.kernel import Benchmark, Kernel
from kernelmark.model.shard import Shard
from kernelmark.report.merging import POSITIONS, dataset_key
from kernelmark.report.model import Report
from kernelmark.system import digests, git

_USUAL_BYTES_PER_SECOND = 1e9  # With the reference and the checks.


def units(groups: Iterable[Group]) -> dict[Hashable, list[Group]]:
    """The groups that must run on one machine: those of one dataset, which may share a baseline.

    Thread counts and devices differ between machines, so they play no part here.
    """
    found: dict[Hashable, list[Group]] = {}
    for group in groups:
        first = group.cases[0]
        is_apart = isinstance(first.kernel.code, Benchmark) and not first.baseline
        key = (group.suite, *group.op.params.items(), first.name * is_apart)
        found.setdefault(key, []).append(group)
    return found


def _kernels(unit: Sequence[Group]) -> dict[str, Kernel]:
    return {case.kernel.key_in(""): case.kernel for group in unit for case in group.cases}


def _expected_seconds(unit: Sequence[Group]) -> float:
    sampling, op = unit[0].settings.expected_seconds, unit[0].op
    # A reference's arrays are not known until it has run, so its parameters must do.
    sizes = (size for size in op.params.values() if op.definition and isinstance(size, int))
    moved = op.signature.bytes_moved or min(8 * math.prod(max(1, size) for size in sizes), 1 << 32)
    return (len(_kernels(unit)) + 1) * (0.01 + sampling + moved / _USUAL_BYTES_PER_SECOND)


def cut(groups: Sequence[Group], total: int) -> list[list[Group]]:
    """The longest goes first, to the shard that has least so far. Each keeps the suite's order."""
    found = list(units(groups).values())
    weights = list(map(_expected_seconds, found))
    loads, chosen = [(0.0, shard) for shard in range(total)], {}
    for index in sorted(range(len(found)), key=lambda index: -weights[index]):
        load, chosen[index] = loads[0]
        heapq.heapreplace(loads, (load + weights[index], chosen[index]))
    shards: list[list[Group]] = [[] for _ in range(total)]
    for index, unit in enumerate(found):
        shards[chosen[index]] += unit
    return shards


def describe(shard: Shard, groups: Sequence[Group], folder: Path, kind: object) -> dict[str, Any]:
    """For the context of a part. `groups` are those of the whole run, and `kind` its command's."""
    found = units(groups)
    work = [
        (key, unit[0].op.name, unit[0].settings, [*_kernels(unit)]) for key, unit in found.items()
    ]
    kernels = {case.kernel.key_in(g.suite): case.kernel for g in groups for case in g.cases}
    users = (k for k in kernels.values() if k.is_users and not isinstance(k.code, Benchmark))
    entries = [(k.code, k.rounding) for k in users], {g.suite: g.op.users_code for g in groups}
    files = dict.fromkeys(kernel.file for kernel in kernels.values() if kernel.file)
    # Each machine builds its own binaries, for which a clean commit can answer.
    is_clean = not (git.describe_head(folder) or "-dirty").endswith("-dirty")
    hashed = (file for file in files if not is_clean or file.suffix not in ("", ".so"))
    positions = {
        dataset_key(g.suite, g.op.params): at for at, g in enumerate(u[0] for u in found.values())
    }
    own = (dataset_key(g.suite, g.op.params) for g in cut(groups, shard.total)[shard.number - 1])
    return {
        "shard": str(shard),
        POSITIONS: {key: positions[key] for key in own},
        "work_digest": digests.of_values(kind, work, _portable(entries, folder)),
        "code_digest": digests.of_values([digests.of_file(str(file)) for file in hashed]),
    }


def _portable(value: object, folder: Path) -> str:
    """Its text, wherever the checkout lies and however the suite file was named."""
    text = re.sub(r"origin=('[^']*'|\"[^\"]*\")", "", repr(value))
    for depth, parent in enumerate((folder.resolve(), *folder.resolve().parents[:-1])):
        text = re.sub(rf"{re.escape(repr(str(parent))[1:-1])}(?=[/'\"])", f"<{depth}>", text)
    return text


def split(report: Report, shards: Sequence[Sequence[Group]]) -> list[Report]:
    """Each row is marked with its machine. What belongs to no shard stays with the first."""

    def without_threads(name: str) -> str:
        return name.rpartition("/threads:")[0] or name

    context = {k: v for k, v in report.context.items() if k not in ("parts", "missing_parts")}
    parts = [Report(dict(context), loaded=report.loaded) for _ in shards]
    placed = [(part, group) for part, own in zip(parts, shards, strict=True) for group in own]
    by_case = {without_threads(c.name): part for part, group in placed for c in group.cases}
    by_dataset = {dataset_key(group.suite, group.params): part for part, group in placed}

    def home(name: str) -> Report:
        return by_case.get(without_threads(name), parts[0])

    for row in report.benchmarks:
        home(row.run_name).benchmarks.append(row.placed(context))
    for failure in report.failed:
        home(failure.name).failed.append(failure)
    for skip in report.skipped:
        home(skip.name).skipped.append(skip)
    for winner in report.winners or ():
        home(winner.name).winners = [*(home(winner.name).winners or ()), winner]
    for search in report.searches or ():
        part = by_dataset.get(dataset_key(search.suite, search.params), parts[0])
        part.searches = [*(part.searches or ()), search]
    return parts

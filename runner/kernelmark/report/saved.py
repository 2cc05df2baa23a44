"""Comparing two reports of separate runs."""

import math
from collections.abc import Hashable, Iterator
from typing import Any

from kernelmark.model.case import MINIMUM_EFFECT
from kernelmark.model.errors import UsageError
from kernelmark.model.renames import pair_up
from kernelmark.report.comparison import Result, Side, compare
from kernelmark.report.google import without_timing
from kernelmark.report.model import Comparison, Report, Row
from kernelmark.stats.intervals import Evidence, unpaired_speedup

Titled = tuple[str, Report]

_SOFTWARE = ("host_name", "library_build_type", "cpu_scaling_enabled", "blas", "math_variables")
_SOFTWARE_ENDINGS = ("_instruction_set", "_compiler", "_flags", "_driver", "_version")


def _cache_sizes(caches: Any) -> list[str]:
    return (
        sorted(str(c.get("size")) for c in caches if isinstance(c, dict))
        if isinstance(caches, list)
        else []
    )


def _changed(old: Report, new: Report) -> Iterator[tuple[str, Any, Any]]:
    """As far as both reports describe their circumstances."""
    for key, before in old.context.items():
        if (after := new.context.get(key, before)) != before:
            yield key, before, after


def hardware_differences(old: Report, new: Report) -> Iterator[str]:
    for key, before, after in _changed(old, new):
        if key == "caches" and _cache_sizes(before) != _cache_sizes(after):
            yield "The caches differ"
        elif key == "num_cpus" or key.endswith("_model"):
            yield f"{key} differs: {before}, now {after}"


def _software_differences(old: Report, new: Report) -> Iterator[str]:
    for key, before, after in _changed(old, new):
        is_clock = key == "mhz_per_cpu" and isinstance(before, int) and isinstance(after, int)
        # Some systems give the clock of the moment.
        has_moved = is_clock and not math.isclose(before, after, rel_tol=0.1)
        if has_moved or key in _SOFTWARE or key.endswith(_SOFTWARE_ENDINGS):
            yield f"{key} differs: {before}, now {after}"


def _devices(old: Titled, new: Titled) -> Iterator[str]:
    """A merged report gives its hardware row by row."""
    if old[1].is_spread or new[1].is_spread:
        before = {r.run_name: r.placed(old[1].context).device_model for r in old[1].headlines()}
        now = (row.placed(new[1].context) for row in new[1].headlines())
        for then, model in dict.fromkeys((before.get(r.run_name), r.device_model) for r in now):
            if then and model and then != model:
                yield f"A case's device differs: {then}, now {model}"


def _cache_modes(old: Side, new: Side) -> Iterator[str]:
    rows = ((old.results.get(name), after) for name, after in new.results.items())
    modes = {(a.cache, b.cache) for a, b in rows if isinstance(a, Row) and isinstance(b, Row)}
    for before, after in sorted(modes):
        if before and after and before != after:
            yield f"The cache mode differs: {before}, now {after}"


def _sides(old: Titled, new: Titled) -> tuple[Side, Side]:
    """A case whose `defines`, suite or name has changed is still the same case."""
    before, after = Side.of(*old), Side.of(*new)
    loaded = old[1].loaded | new[1].loaded

    def likeness(result: Result, *fields: str) -> Hashable:
        if not (isinstance(result, Row) and (code := loaded.get(result.loaded or ""))):
            return None
        known = {"suite": result.suite, "kernel": result.kernel, "files": (*code.files,)}
        shared = (result.op, result.backend, result.threads, *result.shared_params.items())
        return *shared, *map(known.get, fields)

    pairs = pair_up(
        before.results,
        after.results,
        (
            lambda result: without_timing(
                result.run_name if isinstance(result, Row) else result.name
            ),
            lambda result: likeness(result, "suite", "kernel"),
            lambda result: likeness(result, "kernel", "files"),
            lambda result: likeness(result, "suite", "files"),
        ),
    )
    renamed = {then: now for now, then in pairs.items() if then != now}
    results = {renamed.get(name, name): result for name, result in before.results.items()}
    return Side(before.title, results, {now: then for then, now in renamed.items()}), after


def compare_saved(
    old: Titled,
    new: Titled,
    fail_above: float | None = None,
    min_effect: float | None = None,
    drift: float | None = None,
) -> Comparison:
    effect = MINIMUM_EFFECT if min_effect is None else min_effect

    def weigh(before: Row, after: Row) -> tuple[Evidence, float]:
        allowed = max(before.usual_drift, after.usual_drift) if drift is None else drift
        return unpaired_speedup(before.time, after.time, allowed), effect

    sides = _sides(old, new)
    notes = [*hardware_differences(old[1], new[1]), *_devices(old, new), *_cache_modes(*sides)]
    notes += _software_differences(old[1], new[1])
    notes += [f"{title} is of an unfinished run" for title, r in (old, new) if r.is_incomplete]
    if (pattern := new[1].context.get("filter")) not in (None, old[1].context.get("filter")):
        notes.append(f"{new[0]} was run with --filter {pattern}, so what it lacks may still exist")
    return compare(*sides, weigh, fail_above, False, notes)


def compare_reports(
    old: Titled,
    new: Titled,
    fail_above: float | None,
    min_effect: float | None,
    drift: float | None,
    force: bool = False,
) -> Comparison:
    """The same, but raises UsageError where the comparison would mislead."""
    for title, report in (old, new):
        if report.is_dry_run:
            raise UsageError(f"{title} is of a dry run, whose times cannot be compared")
        if report.is_incomplete and fail_above is not None:
            raise UsageError(
                f"{title} is of an unfinished run; finish it with `bench run --resume`"
            )
    before, after = _sides(old, new)
    if not before.results.keys() & after.results.keys():
        raise UsageError(f"{old[0]} and {new[0]} have no case in common; `bench report` shows each")
    unlike = [
        *hardware_differences(old[1], new[1]),
        *_devices(old, new),
        *_cache_modes(before, after),
    ]
    if unlike and fail_above is not None and not force:
        raise UsageError(
            f"a gate on {old[0]} and {new[0]} would not measure your change. {'. '.join(unlike)}. "
            "Use `bench run --against`, or insist with --force"
        )
    return compare_saved(old, new, fail_above, min_effect, drift)

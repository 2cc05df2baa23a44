"""Google Benchmark's own files, as reports."""

import math
import re
from collections.abc import Sequence
from typing import Any

import msgspec
from msgspec import UNSET

from kernelmark.report.aggregates import aggregates
from kernelmark.report.model import NANOSECONDS_IN, Failure, Report, Row, Skip, TimeUnit, Values

# Parts of a name that say how it was timed, and not what.
_TIMING = re.compile(r"(min_time|min_warmup_time|iterations|repeats|threads):.*|\w+_time")


class _Entry(msgspec.Struct):
    name: str
    run_name: str = ""
    run_type: str = "iteration"
    aggregate_name: str = ""
    threads: int = 1
    iterations: float = 0
    real_time: float = math.nan
    cpu_time: float = math.nan
    time_unit: TimeUnit = "ns"
    bytes_per_second: float = 0.0
    label: str = ""
    error_occurred: bool = False
    error_message: str = ""
    skipped: bool = False
    skip_message: str = ""


class _File(msgspec.Struct):
    benchmarks: list[_Entry]
    context: dict[str, Any] = {}


def _params(parts: Sequence[str]) -> Values:
    params: Values = {}
    for position, part in enumerate(part for part in parts if not _TIMING.fullmatch(part)):
        name, _, value = part.rpartition(":")
        if not name or name in params:
            name = f"arg{position}"
        params[name] = int(value) if re.fullmatch(r"-?\d{1,18}", value, re.ASCII) else value
    return params


def _row(name: str, entry: _Entry, repetitions: int) -> Row:
    kernel, *parts = name.split("/")
    unit = NANOSECONDS_IN[entry.time_unit]
    # Its rates are over CPU time unless the name says otherwise, which flatters threaded code.
    over_cpu_time = not {"real_time", "manual_time"} & set(parts) and entry.cpu_time > 0
    rate = entry.bytes_per_second * (entry.cpu_time / entry.real_time if over_cpu_time else 1)
    return Row(
        name=name,
        family_index=0,
        per_family_instance_index=0,
        run_name=name,
        repetitions=repetitions,
        threads=entry.threads,
        iterations=int(entry.iterations) if math.isfinite(entry.iterations) else 0,
        real_time=entry.real_time * unit,
        cpu_time=entry.cpu_time * unit if math.isfinite(entry.cpu_time) else 0.0,
        bytes_per_second=rate if 0 < rate < math.inf else UNSET,
        label=entry.label or UNSET,
        suite="",
        op="",
        kernel=kernel,
        backend="",
        params=_params(parts),
        defines={},
        cache="",
        relative_error=None,
        inaccurate=False,
        real_time_low=None,
        real_time_high=None,
        converged=True,
        limit_fraction=None,
    )


def _samples(entries: Sequence[_Entry]) -> list[_Entry]:
    """The repetitions, or in a file of aggregates alone the best one."""
    kinds = ("", "median", "mean")
    found = ([entry for entry in entries if entry.aggregate_name == kind] for kind in kinds)
    return next(filter(None, found), [])


def convert(document: object) -> Report:
    """Raises msgspec.ValidationError."""
    file = msgspec.convert(document, _File)
    by_name: dict[str, list[_Entry]] = {}
    for entry in file.benchmarks:
        by_name.setdefault(entry.run_name or entry.name, []).append(entry)
    report = Report(file.context)
    for name, entries in by_name.items():
        kernel, samples = name.partition("/")[0], _samples(entries)
        timed = [entry for entry in samples if 1e-30 < entry.real_time < 1e30]
        if failed := next((entry for entry in entries if entry.error_occurred), None):
            report.failed.append(
                Failure(name, kernel, "error", failed.error_message, failed.threads, {})
            )
        elif skipped := next((entry for entry in entries if entry.skipped), None):
            report.skipped.append(Skip(name, kernel, skipped.skip_message))
        elif timed:
            rows = [_row(name, entry, len(timed)) for entry in timed]
            report.benchmarks += rows + aggregates(rows)
        elif samples:
            report.skipped.append(Skip(name, kernel, "the file gives it no time"))
    return report

"""Google Benchmark's own files, as reports."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import msgspec
from msgspec import UNSET, UnsetType

from kernelmark.report.aggregates import aggregates
from kernelmark.report.model import (
    NANOSECONDS_IN,
    Complexity,
    Failure,
    Report,
    Row,
    Skip,
    TimeUnit,
    Values,
)

# Parts of a name that say how it was timed, and not what.
_TIMING = re.compile(r"(min_time|min_warmup_time|iterations|repeats|threads):.*|\w+_time")
_INTEGER = re.compile(r"-?\d{1,18}", re.ASCII)
_AGGREGATE = re.compile(r"(.+)_(mean|median|stddev|cv|BigO|RMS)")
_UNUSED_NUMBERS = ("family_index", "per_family_instance_index", "repetitions", "repetition_index")
# Marks the second of two equal keys. No counter's name can hold it, since it is a C string's end.
_AGAIN = "\0"


class _Entry(msgspec.Struct):
    name: str
    run_name: str = ""
    family_index: int = 0
    per_family_instance_index: int = 0
    run_type: str = ""
    aggregate_name: str = ""
    threads: int = 1
    iterations: float = 0
    real_time: float = math.nan
    cpu_time: float = math.nan
    time_unit: TimeUnit = "ns"
    bytes_per_second: float = 0.0
    items_per_second: float = 0.0
    label: str = ""
    error_occurred: bool = False
    error_message: str = ""
    skipped: bool = False
    skip_message: str = ""
    big_o: str = ""
    real_coefficient: float = math.nan
    rms: float = math.nan
    counters: dict[str, float] = {}


class _File(msgspec.Struct):
    benchmarks: list[dict[str, Any]]
    context: dict[str, Any] = {}


class Name(NamedTuple):
    kernel: str
    params: Values
    threads: int


def keep_repeated_keys(pairs: Sequence[tuple[str, Any]]) -> dict[str, Any]:
    """For a JSON parser. A counter named `threads` is written after the field of that name."""
    if len(found := dict(pairs)) < len(pairs):
        found = {}
        for key, value in pairs:
            found[key + _AGAIN * (key in found)] = value
    return found


def split_name(name: str) -> Name:
    """Words before the first argument name the code, as in `Fixture/Sort/8`."""
    first, *parts = name.split("/")
    words, params, threads = [first], Values(), 1
    for part in parts:
        key, _, value = part.rpartition(":")
        is_number = _INTEGER.fullmatch(value)
        if _TIMING.fullmatch(part):
            threads = int(value) if key == "threads" and is_number else threads
        elif params or key or is_number:
            key = key if key and key not in params else f"arg{len(params)}"
            params[key] = int(value) if is_number else value
        else:
            words.append(part)
    return Name("/".join(words), params, threads)


def without_timing(name: str) -> str:
    parts = name.split("/")
    return "/".join(p for p in parts if p.startswith("threads:") or not _TIMING.fullmatch(p))


def distinct_names(names: Iterable[str]) -> Iterator[str]:
    """A name may be registered twice. The second `sort/8` becomes `sort#2/8`."""
    seen = Counter[str]()
    for name in names:
        seen[name] += 1
        first, slash, rest = name.partition("/")
        yield name if seen[name] == 1 else f"{first}#{seen[name]}{slash}{rest}"


def _entry(fields: dict[str, Any], plain_names: set[str]) -> _Entry:
    def is_counter(key: str, value: object) -> bool:
        known = _Entry.__struct_fields__
        if key in known:
            # These fields are absent unless they apply, so a counter may have taken the name.
            return isinstance(value, float) and key in ("label", "skipped", "counters", "big_o")
        return type(value) in (int, float) and key not in _UNUSED_NUMBERS

    counters = {key: value for key, value in fields.items() if is_counter(key, value)}
    entry = msgspec.convert({k: v for k, v in fields.items() if k not in counters}, _Entry)
    entry.counters = {k.removesuffix(_AGAIN): v for k, v in counters.items() if math.isfinite(v)}
    # Older versions mark an aggregate by its name alone.
    if not entry.aggregate_name and (match := _AGGREGATE.fullmatch(entry.name)):
        has_siblings = {match[1], f"{match[1]}_stddev", f"{match[1]}_RMS"} & plain_names
        if entry.run_type == "aggregate" or (not entry.run_type and has_siblings):
            entry.run_name, entry.aggregate_name = match.groups()
    if entry.run_type == "aggregate":
        entry.aggregate_name = entry.aggregate_name or "unnamed"
    entry.run_name = entry.run_name or entry.name
    return entry


def _row(name: str, entry: _Entry, repetitions: int) -> Row:
    unit, (kernel, params, _) = NANOSECONDS_IN[entry.time_unit], split_name(name)
    # Its rates are over CPU time unless the name says otherwise, which flatters threaded code.
    over_cpu_time = not {"real_time", "manual_time"} & set(name.split("/")) and entry.cpu_time > 0

    def over_real_time(rate: float) -> float | UnsetType:
        rate *= entry.cpu_time / entry.real_time if over_cpu_time else 1
        return rate if 0 < rate < math.inf else UNSET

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
        bytes_per_second=over_real_time(entry.bytes_per_second),
        items_per_second=over_real_time(entry.items_per_second),
        counters=entry.counters or UNSET,
        label=entry.label or UNSET,
        suite="",
        op="",
        kernel=kernel,
        backend="",
        params=params,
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


def _complexity(entries: Sequence[_Entry]) -> Iterator[Complexity]:
    errors = {e.run_name: e.rms for e in entries if math.isfinite(e.rms)}
    for fit in entries:
        if fit.big_o and math.isfinite(fit.real_coefficient):
            coefficient = fit.real_coefficient * NANOSECONDS_IN[fit.time_unit]
            yield Complexity(fit.run_name, fit.big_o, coefficient, errors.get(fit.run_name))


def convert(document: object) -> Report:
    """Raises msgspec.ValidationError."""
    file = msgspec.convert(document, _File)
    names = {str(fields.get("name")) for fields in file.benchmarks}
    every = [_entry(fields, names) for fields in file.benchmarks]
    by_benchmark: dict[tuple[str, int, int], list[_Entry]] = {}
    for e in every:
        if e.aggregate_name not in ("BigO", "RMS"):
            key = (e.run_name, e.family_index, e.per_family_instance_index)
            by_benchmark.setdefault(key, []).append(e)
    # Interleaving shuffles the rows, and names are numbered in the order of registration.
    keys = sorted(by_benchmark, key=lambda key: key[1:])
    report = Report(file.context, complexity=list(_complexity(every)) or UNSET)
    for name, key in zip(distinct_names(key[0] for key in keys), keys, strict=True):
        entries = by_benchmark[key]
        kernel, samples = split_name(name).kernel, _samples(entries)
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

"""Which charts a set of rows supports, as plain data."""

from __future__ import annotations

import statistics
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from kernelmark.report.model import Row, Step, Values
from kernelmark.views import units
from kernelmark.views.history import trends
from kernelmark.views.sheets import label

Tagged = tuple[str, Row]  # With the tag of its report.
Curves = dict[str, list[tuple[float, float]]]

_MOST_TRENDS = 8  # In one chart.
_ALIKE = 1.25  # Rates within this factor are drawn as one.


@dataclass(frozen=True)
class Chart:
    kind: Literal["history", "roofline", "size", "threads", "error"]
    title: str
    curves: Curves
    limits: Curves
    ticks: Sequence[str] = ()  # Names for 0, 1, 2 and so on.


def _rate(row: Row) -> float:
    return row.bytes_per_second or 0.0


def _bytes_moved(row: Row) -> float:
    return float(f"{_rate(row) * row.real_time / 1e9:.3g}")


def _is_size(name: str, value: object) -> bool:
    return isinstance(value, int) and name not in ("device", "components")


def _but_sizes(row: Row) -> Values:
    return {name: value for name, value in row.shared_params.items() if not _is_size(name, value)}


def _grouped(rows: Sequence[Tagged], key: Callable[[Row], Hashable]) -> list[list[Tagged]]:
    groups: dict[Hashable, list[Tagged]] = defaultdict(list)
    for tag, row in rows:
        groups[row.suite, row.backend, key(row)].append((tag, row))
    return list(groups.values())


def _title(row: Row, params: Values) -> str:
    return "  ".join(
        filter(None, (row.suite, units.params(params), row.backend and f"({row.backend})"))
    )


def _named(name: str, tag: str, row: Row, shows_threads: bool) -> str:
    return f"{tag}: " * bool(tag) + name + f", {units.count(row.threads, 'thread')}" * shows_threads


def _against(
    rows: Sequence[Tagged], x: Callable[[Row], float], shows_threads: bool
) -> tuple[Curves, Curves]:
    curves: Curves = defaultdict(list)
    limits: dict[str, dict[float, list[float]]] = defaultdict(lambda: defaultdict(list))
    for tag, row in rows:
        curves[_named(label(row), tag, row, shows_threads)].append((x(row), _rate(row)))
        if row.limit_fraction:
            name = _named("limit", tag, row, shows_threads)
            limits[name][x(row)].append(_rate(row) / row.limit_fraction)
    medians = {
        name: sorted((at, statistics.median(rates)) for at, rates in points.items())
        for name, points in limits.items()
    }
    return {name: sorted(points) for name, points in curves.items()}, medians


def _has_several_threads(rows: Sequence[Tagged]) -> bool:
    return len({row.threads for _, row in rows}) > 1


def _roofline(rows: Sequence[Tagged]) -> Chart:
    """The memory ceiling depends on which cache a case fits in, so its extremes are both drawn."""
    curves: Curves = defaultdict(list)
    peaks: dict[str, list[float]] = defaultdict(list)
    for tag, row in rows:
        speed = row.flops_per_second or 0.0
        curves[_named(label(row), tag, row, False)].append((speed / _rate(row), speed))
        peaks[_named(f"{row.peak_format} peak", tag, row, False)] += [
            row.peak_flops_per_second or 0
        ]
    flats = {name: statistics.median(rates) for name, rates in peaks.items()}
    rates = [row.peak_bytes_per_second or 0.0 for _, row in rows]
    slopes = {"memory at its slowest": min(rates), "memory at its fastest": max(rates)}
    if max(rates) < _ALIKE * min(rates):
        slopes = {"memory": statistics.median(rates)}
    xs = [x for points in curves.values() for x, _ in points]
    xs += [flat / slope for flat in flats.values() for slope in slopes.values()]
    left, right, top = min(xs) / 4, max(xs) * 4, max(flats.values())
    limits = {
        f"{name}, {units.flop_rate(flat)}": [(flat / max(slopes.values()), flat), (right, flat)]
        for name, flat in flats.items()
    }
    for name, slope in slopes.items():
        limits[f"{name}, {units.rate(slope)}"] = [(left, left * slope), (top / slope, top)]
    first = rows[0][1]
    title = f"{_title(first, {})}  {first.device_model or units.count(first.threads, 'thread')}"
    return Chart("roofline", title, curves, limits)


def history_charts(steps: Sequence[Step]) -> Iterator[Chart]:
    """The cases that moved furthest come first."""
    measured = [step.comparison for step in steps if step.comparison]
    ticks = [comparison.old for comparison in measured[:1]] + [c.new for c in measured]
    ranked = sorted(trends(steps).items(), key=lambda item: min(item[1]) / max(item[1]))
    for at in range(0, len(ranked), _MOST_TRENDS):
        curves = {
            name: [(float(x), t) for x, t in enumerate(times)]
            for name, times in ranked[at : at + _MOST_TRENDS]
        }
        yield Chart("history", f"{ticks[0]} to {ticks[-1]}", curves, {}, ticks)


def charts_of(all_rows: Sequence[Tagged]) -> Iterator[Chart]:
    rows = [(tag, row) for tag, row in all_rows if _rate(row) > 0]
    roofed = [
        (t, row) for t, row in rows if row.peak_flops_per_second and row.peak_bytes_per_second
    ]
    yield from map(_roofline, _grouped(roofed, lambda row: (row.device_model, row.threads)))
    for group in _grouped(rows, lambda row: tuple(_but_sizes(row).items())):
        if len({tuple(row.shared_params.items()) for _, row in group}) > 1:
            by_size = _against(group, _bytes_moved, _has_several_threads(group))
            yield Chart("size", _title(group[0][1], _but_sizes(group[0][1])), *by_size)
    for group in _grouped(rows, lambda row: tuple(row.shared_params.items())):
        title = _title(group[0][1], group[0][1].shared_params)
        curves, limits = _against(group, lambda row: row.threads, False)
        if any(len(points) > 1 for points in curves.values()):
            yield Chart("threads", title, curves, limits)
        shows_threads = _has_several_threads(group)
        errors = {
            _named(label(row), tag, row, shows_threads): [(_rate(row), row.relative_error)]
            for tag, row in group
            if row.relative_error is not None
        }
        if len(errors) > 1:
            yield Chart("error", title, errors, _against(group, lambda row: 0, shows_threads)[1])

"""The figures of a row that come from other rows: aggregates, speed-ups and limits."""

import statistics
from collections.abc import Callable, Sequence

from msgspec import UNSET
from msgspec.structs import replace

from kernelmark.model.case import MINIMUM_EFFECT
from kernelmark.report.model import Row
from kernelmark.stats.intervals import Estimate, median, verdict

MOST_OF_LIMIT = 1.03
_ABOUT_THE_LIMIT = (
    *("limit_kind", "limit_note", "peak_format", "peak_kernel"),
    *("peak_bytes_per_second", "peak_flops_per_second"),
)
_PAST_THE_LIMIT = (
    "a kernel beat the limit kernel, so Limit flatters every row here; check that it moves every "
    "byte on every call"
)


def set_limit(row: Row, fraction: Estimate) -> None:
    row.limit_fraction, row.limit_fraction_low, row.limit_fraction_high = fraction
    is_past = fraction.low > MOST_OF_LIMIT and row.limit_kind != "compute"
    if is_past and _PAST_THE_LIMIT not in row.warnings:
        row.warnings = [*row.warnings, _PAST_THE_LIMIT]


def set_speedup(row: Row, speedup: Estimate, min_effect: float) -> None:
    row.speedup, row.speedup_low, row.speedup_high = speedup
    row.verdict = verdict(speedup, min_effect)


def _variation(numbers: Sequence[float]) -> float:
    mean = statistics.mean(numbers)
    return statistics.stdev(numbers) / mean if mean else 0.0


_REDUCED = ("real_time", "cpu_time", "bytes_per_second", "flops_per_second", "items_per_second")
_AGGREGATES: dict[str, Callable[[Sequence[float]], float]] = {
    "mean": statistics.mean,
    "median": statistics.median,
    "stddev": statistics.stdev,
    "cv": _variation,
}


def aggregates(
    repetitions: Sequence[Row], min_effect: float = MINIMUM_EFFECT, shares_bias: bool = False
) -> list[Row]:
    """Google Benchmark's four. Only the median carries an interval, a limit and a speed-up.

    With `shares_bias`, the speed-ups err alike, so their agreement narrows no interval.
    """
    if len(repetitions) < 2:
        return []
    counters = [row.counters or {} for row in repetitions]
    shared = [key for key in counters[0] if all(key in own for own in counters)]
    rows = {
        name: replace(
            repetitions[0],
            name=f"{repetitions[0].name}_{name}",
            run_type="aggregate",
            repetition_index=UNSET,
            aggregate_name=name,
            aggregate_unit="percentage" if name == "cv" else "time",
            iterations=len(repetitions),
            converged=all(row.converged for row in repetitions),
            **{
                field: reduce([getattr(row, field) for row in repetitions])
                for field in _REDUCED
                if all(getattr(row, field) is not UNSET for row in repetitions)
            },
            counters={key: reduce([own[key] for own in counters]) for key in shared} or UNSET,
            **dict.fromkeys(("real_time_low", "real_time_high")),
            **dict.fromkeys(("limit_fraction", "limit_fraction_low", "limit_fraction_high")),
            **dict.fromkeys((*_ABOUT_THE_LIMIT, "explanation"), UNSET),
            **dict.fromkeys(("speedup", "speedup_low", "speedup_high", "verdict")),
        )
        for name, reduce in _AGGREGATES.items()
    }
    middle = rows["median"]
    _, middle.real_time_low, middle.real_time_high = median([r.real_time for r in repetitions])
    typical = sorted(repetitions, key=lambda row: row.limit_fraction or 0)[len(repetitions) // 2]
    for name in (*_ABOUT_THE_LIMIT, "explanation"):
        setattr(middle, name, getattr(typical, name))
    if fractions := [row.limit_fraction for row in repetitions if row.limit_fraction]:
        set_limit(middle, median(fractions))
    if speedups := [row.speedup for row in repetitions if row.speedup]:
        value, low, high = median(speedups)
        if shares_bias:
            low = min(low, statistics.median(row.speedup_low or low for row in repetitions))
            high = max(high, statistics.median(row.speedup_high or high for row in repetitions))
        set_speedup(middle, Estimate(value, low, high), min_effect)
    return list(rows.values())

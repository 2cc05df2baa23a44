"""Reducing measurements to the rows of a report."""

import itertools
import statistics
from collections import Counter
from collections.abc import Callable, Mapping, Sequence

from msgspec import UNSET
from msgspec.structs import replace

from kernelmark.measure.measurement import Measurement
from kernelmark.model.case import Case, Group
from kernelmark.report.model import NANOSECONDS_IN, Row
from kernelmark.stats.intervals import (
    MINIMUM_EFFECT,
    Estimate,
    median,
    unpaired_speedup,
    verdict,
)

_MOST_OF_LIMIT = 1.03
_PAST_THE_LIMIT = (
    "a kernel beat the limit kernel, so Limit flatters every row here; check that it moves every "
    "byte on every call"
)


class RowBuilder:
    def __init__(self, earlier: Sequence[Row] = ()) -> None:
        """`earlier` are the rows of the run that this one resumes."""
        self._families = {(row.suite, row.kernel): row.family_index for row in earlier}
        self._new_families = itertools.count(max(self._families.values(), default=-1) + 1)
        self._instances = Counter(
            {r.family_index: r.per_family_instance_index + 1 for r in earlier}
        )
        self._times = {row.run_name: row.time for row in earlier if row.is_headline}

    def rows(self, group: Group, measurements: Sequence[Measurement], model: str) -> list[Row]:
        """A baseline's group must not come after those that are compared with it."""
        measured = {measurement.name: measurement for measurement in measurements}
        cases = [case for case in group.cases if case.name in measured]
        rows = {case.name: self._repetitions(group, case, measured, model) for case in cases}
        for name, repetitions in rows.items():
            self._times[name] = (
                median([row.real_time for row in repetitions])
                if len(repetitions) > 1
                else repetitions[0].time
            )
        min_effect = group.settings.min_effect
        for case in cases:
            for index, row in enumerate(rows[case.name]):
                if case.baseline in self._times and row.real_time_low is not None:
                    row.baseline = case.baseline
                    _set_speedup(row, self._speedup(row, index, measured), min_effect)
        return [row for own in rows.values() for row in (*own, *aggregates(own, min_effect))]

    def _speedup(self, row: Row, index: int, measured: Mapping[str, Measurement]) -> Estimate:
        assert row.baseline
        own, baseline = measured[row.name], measured.get(row.baseline)
        if baseline and baseline.pairing == own.pairing:
            return baseline.repetitions[index].series.over(own.repetitions[index].series)
        return unpaired_speedup(self._times[row.baseline], row.time, row.usual_drift).speedup

    def _repetitions(
        self, group: Group, case: Case, measured: Mapping[str, Measurement], model: str
    ) -> list[Row]:
        measurement, key = measured[case.name], (group.suite, case.kernel.name)
        if key not in self._families:
            self._families[key] = next(self._new_families)
        family = self._families[key]
        instance = self._instances[family]
        self._instances[family] += 1
        rows = []
        for index, repetition in enumerate(measurement.repetitions):
            series = repetition.series
            time = series.median()
            has_interval = len(series.by_round) > 1
            row = Row(
                name=case.name,
                family_index=family,
                per_family_instance_index=instance,
                run_name=case.name,
                repetitions=len(measurement.repetitions),
                repetition_index=index,
                threads=case.threads,
                iterations=series.calls,
                real_time=time.value * NANOSECONDS_IN["s"],
                cpu_time=series.cpu_seconds / series.calls * NANOSECONDS_IN["s"],
                bytes_per_second=group.op.bytes_moved() / time.value or UNSET,
                label="; ".join(measurement.notes) or UNSET,
                warnings=measurement.warnings,
                suite=group.suite,
                op=group.op.name,
                kernel=case.kernel.name,
                backend=group.backend,
                device_model=UNSET if group.device is None else model,
                params=group.params | case.kernel.defines,
                defines=case.kernel.defines,
                cache=measurement.cache,
                relative_error=measurement.relative_error,
                inaccurate=measurement.inaccurate,
                real_time_low=time.low * NANOSECONDS_IN["s"] if has_interval else None,
                real_time_high=time.high * NANOSECONDS_IN["s"] if has_interval else None,
                converged=series.has_converged(group.settings.precision),
                limit_fraction=None,
            )
            if fraction := repetition.limit_fraction:
                _set_limit(row, fraction)
            rows.append(row)
        return rows


def _set_limit(row: Row, fraction: Estimate) -> None:
    row.limit_fraction, row.limit_fraction_low, row.limit_fraction_high = fraction
    if fraction.low > _MOST_OF_LIMIT and _PAST_THE_LIMIT not in row.warnings:
        row.warnings = [*row.warnings, _PAST_THE_LIMIT]


def _set_speedup(row: Row, speedup: Estimate, min_effect: float) -> None:
    row.speedup, row.speedup_low, row.speedup_high = speedup
    row.verdict = verdict(speedup, min_effect)


def _variation(numbers: Sequence[float]) -> float:
    mean = statistics.mean(numbers)
    return statistics.stdev(numbers) / mean if mean else 0.0


_AGGREGATES: dict[str, Callable[[Sequence[float]], float]] = {
    "mean": statistics.mean,
    "median": statistics.median,
    "stddev": statistics.stdev,
    "cv": _variation,
}


def aggregates(repetitions: Sequence[Row], min_effect: float = MINIMUM_EFFECT) -> list[Row]:
    """Google Benchmark's four. Only the median carries an interval, a limit and a speed-up."""
    if len(repetitions) < 2:
        return []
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
                for field in ("real_time", "cpu_time", "bytes_per_second")
                if getattr(repetitions[0], field) is not UNSET
            },
            **dict.fromkeys(("real_time_low", "real_time_high")),
            **dict.fromkeys(("limit_fraction", "limit_fraction_low", "limit_fraction_high")),
            **dict.fromkeys(("speedup", "speedup_low", "speedup_high", "verdict")),
        )
        for name, reduce in _AGGREGATES.items()
    }
    middle = rows["median"]
    _, middle.real_time_low, middle.real_time_high = median([r.real_time for r in repetitions])
    if fractions := [row.limit_fraction for row in repetitions if row.limit_fraction]:
        _set_limit(middle, median(fractions))
    if speedups := [row.speedup for row in repetitions if row.speedup]:
        _set_speedup(middle, median(speedups), min_effect)
    return list(rows.values())

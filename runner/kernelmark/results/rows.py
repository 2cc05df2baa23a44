"""Reducing measurements to the rows of a report."""

import statistics
from collections import Counter
from collections.abc import Callable, Sequence

from msgspec import UNSET
from msgspec.structs import replace

from kernelmark.case import Case, Group
from kernelmark.results.measurement import Measurement, Series
from kernelmark.results.model import Row
from kernelmark.results.statistics import Estimate, median, unpaired_ratio, verdict

_NANOSECONDS = 1e9


class RowBuilder:
    def __init__(self) -> None:
        self._families: dict[tuple[str, str], int] = {}
        self._instances: Counter[int] = Counter()
        self._baselines: dict[str, Measurement] = {}
        self._point: object = None

    def rows(self, group: Group, measurements: Sequence[Measurement], model: str) -> list[Row]:
        """Groups of one suite and parameters must come together, the baseline's first."""
        if (point := (group.suite, group.op)) != self._point:
            self._point, self._baselines = point, {}
        self._baselines |= {measurement.name: measurement for measurement in measurements}
        cases = (case for case in group.cases if case.name in self._baselines)
        return [row for case in cases for row in self._case_rows(group, case, model)]

    def _case_rows(self, group: Group, case: Case, model: str) -> list[Row]:
        measurement = self._baselines[case.name]
        baseline = self._baselines.get(case.baseline or "")
        family = self._families.setdefault((group.suite, case.kernel.name), len(self._families))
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
                real_time=time.value * _NANOSECONDS,
                cpu_time=series.cpu_seconds / series.calls * _NANOSECONDS,
                bytes_per_second=group.op.bytes_moved() / time.value or UNSET,
                label="; ".join(measurement.notes) or UNSET,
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
                real_time_low=time.low * _NANOSECONDS if has_interval else None,
                real_time_high=time.high * _NANOSECONDS if has_interval else None,
                converged=series.has_converged(group.settings.precision),
                limit_fraction=repetition.limit_fraction,
            )
            if baseline and has_interval:
                is_paired = baseline.pairing == measurement.pairing
                speedup = _speedup(baseline.repetitions[index].series, series, is_paired)
                row.baseline = baseline.name
                _set_speedup(row, speedup)
            rows.append(row)
        return rows + aggregates(rows)


def _speedup(baseline: Series, series: Series, is_paired: bool) -> Estimate:
    if is_paired:
        return baseline.over(series)
    return unpaired_ratio(baseline.median(), series.median())


def _set_speedup(row: Row, speedup: Estimate) -> None:
    row.speedup, row.speedup_low, row.speedup_high = speedup
    row.verdict = verdict(speedup)


def _variation(numbers: Sequence[float]) -> float:
    mean = statistics.mean(numbers)
    return statistics.stdev(numbers) / mean if mean else 0.0


_AGGREGATES: dict[str, Callable[[Sequence[float]], float]] = {
    "mean": statistics.mean,
    "median": statistics.median,
    "stddev": statistics.stdev,
    "cv": _variation,
}


def aggregates(repetitions: Sequence[Row]) -> list[Row]:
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
            **dict.fromkeys(("real_time_low", "real_time_high", "limit_fraction")),
            **dict.fromkeys(("speedup", "speedup_low", "speedup_high", "verdict")),
        )
        for name, reduce in _AGGREGATES.items()
    }
    middle = rows["median"]
    _, middle.real_time_low, middle.real_time_high = median([r.real_time for r in repetitions])
    if fractions := [row.limit_fraction for row in repetitions if row.limit_fraction]:
        middle.limit_fraction = statistics.median(fractions)
    if speedups := [row.speedup for row in repetitions if row.speedup]:
        _set_speedup(middle, median(speedups))
    return list(rows.values())

"""Reducing measurements to the rows of a report."""

import itertools
from collections import Counter
from collections.abc import Mapping, Sequence

from msgspec import UNSET

from kernelmark.model.case import Case, Group
from kernelmark.report.aggregates import aggregates, set_speedup
from kernelmark.report.model import NANOSECONDS_IN, Row
from kernelmark.runs.limit_figures import add_limit
from kernelmark.runs.outcome import Measurement
from kernelmark.stats import series as stats
from kernelmark.stats.intervals import Estimate, median, unpaired_speedup
from kernelmark.verify.judge import Accuracy


class RowBuilder:
    def __init__(self, earlier: Sequence[Row] = ()) -> None:
        """`earlier` are the rows of the run that this one resumes."""
        self._families = {(row.suite, row.kernel): row.family_index for row in earlier}
        self._new_families = itertools.count(max(self._families.values(), default=-1) + 1)
        self._instances = Counter(
            {r.family_index: r.per_family_instance_index + 1 for r in earlier}
        )
        # For each case, its time and how far that drifts.
        self._times = {r.run_name: (r.time, r.usual_drift) for r in earlier if r.is_headline}

    def rows(self, group: Group, measurements: Sequence[Measurement], model: str) -> list[Row]:
        """A baseline's group must not come after those that are compared with it."""
        measured = {measurement.name: measurement for measurement in measurements}
        cases = [case for case in group.cases if case.name in measured]
        rows = {case.name: self._repetitions(group, case, measured, model) for case in cases}
        for name, (first, *others) in rows.items():
            time = median([row.real_time for row in rows[name]]) if others else first.time
            self._times[name] = time, first.usual_drift
        min_effect, result = group.settings.min_effect, list[Row]()
        for case in cases:
            for index, row in enumerate(rows[case.name]):
                if case.baseline in self._times and row.real_time_low is not None:
                    row.baseline = case.baseline
                    set_speedup(row, self._speedup(row, index, measured), min_effect)
            baseline = measured.get(case.baseline or "")
            shares_bias = not baseline or baseline.process != measured[case.name].process
            result += (*rows[case.name], *aggregates(rows[case.name], min_effect, shares_bias))
        return result

    def _speedup(self, row: Row, index: int, measured: Mapping[str, Measurement]) -> Estimate:
        assert row.baseline
        if row.baseline in measured:
            old, new = (
                measured[name].repetitions[index].series for name in (row.baseline, row.name)
            )
            return stats.speedup(old, new).speedup
        # A GPU's time is steady, but that of its CPU baseline is not.
        time, drift = self._times[row.baseline]
        return unpaired_speedup(time, row.time, max(drift, row.usual_drift)).speedup

    def _repetitions(
        self, group: Group, case: Case, measured: Mapping[str, Measurement], model: str
    ) -> list[Row]:
        measurement, key = measured[case.name], (group.suite, case.kernel.name)
        if key not in self._families:
            self._families[key] = next(self._new_families)
        family = self._families[key]
        instance = self._instances[family]
        self._instances[family] += 1
        rows, accuracy = [], measurement.accuracy or Accuracy()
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
                bytes_per_second=measurement.bytes_moved / time.value or UNSET,
                flops_per_second=(group.op.signature.flops or 0) / time.value or UNSET,
                items_per_second=measurement.items / time.value or UNSET,
                counters=measurement.counters or UNSET,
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
                relative_error=accuracy.relative_error if measurement.accuracy else None,
                inaccurate=accuracy.inaccurate,
                bits_lost=accuracy.bits_lost or UNSET,
                passes_set_tolerance=UNSET
                if (passes := measurement.passes_set_tolerance) is None
                else passes,
                error_like=accuracy.like_format or UNSET,
                real_time_low=time.low * NANOSECONDS_IN["s"] if has_interval else None,
                real_time_high=time.high * NANOSECONDS_IN["s"] if has_interval else None,
                converged=series.has_converged(group.settings.precision),
                limit_fraction=None,
                explanation=measurement.explanation or UNSET,
            )
            add_limit(row, group, repetition.fractions, measurement.call_cost)
            rows.append(row)
        return rows

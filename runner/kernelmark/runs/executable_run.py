"""One group of a Google Benchmark executable. Nothing can be verified, so it is only measured."""

from __future__ import annotations

import statistics
from collections.abc import Callable, Mapping, Sequence

from kernelmark.backends.registry import BACKENDS
from kernelmark.measure.conditions import Conditions
from kernelmark.measure.executable_contender import ExecutableContender, Timing
from kernelmark.measure.pairs import Pair
from kernelmark.measure.sampler import Sampler
from kernelmark.model.case import Case, Group
from kernelmark.model.kernel import Benchmark
from kernelmark.report.model import NANOSECONDS_IN, Row
from kernelmark.runs.engine import Engine
from kernelmark.runs.outcome import Measurement, Outcome, Repetition
from kernelmark.stats.series import Round


class ExecutableRun:
    """`present` and `earlier` hold each side's results."""

    def __init__(self, group: Group, engine: Engine, on_progress: Callable[[float], None]) -> None:
        self._group, self._engine, self._on_progress = group, engine, on_progress
        self.present, self.earlier = Outcome(), Outcome()
        self._new = self._contenders(group.cases)
        self._old = self._contenders(engine.earlier_cases(group))
        self._repetitions: dict[ExecutableContender, list[Repetition]] = {
            contender: [] for contender in (*self._new.values(), *self._old.values())
        }

    def _contenders(self, cases: Sequence[Case]) -> dict[str, ExecutableContender]:
        run, settings = self._engine.pool.run_command, self._group.settings
        return {
            case.name: ExecutableContender(case.kernel.code, run, settings)
            for case in cases
            if isinstance(case.kernel.code, Benchmark)
        }

    def _pairs(self, is_first: bool) -> list[Pair]:
        # One launch a side can never show a plain difference, so every pair is thorough.
        pairs = []
        for case in self._group.cases:
            new = self._new[case.name]
            if (baseline := self._new.get(case.baseline or "")) and baseline is not new:
                pairs.append(Pair(baseline, new, is_thorough=True))
            if is_first and (old := self._old.get(case.name)):
                pairs.append(Pair(old, new, True, self._engine.fail_above))
        return pairs

    def run(self) -> None:
        conditions = Conditions(list, self._engine.pool.cpu_seconds)
        if self._engine.is_dry_run:
            self._launch_once()
        else:
            self._calibrate()
            self._measure()
        warnings = conditions.warnings(is_timed_on_host=True)
        for side, outcome in ((self._new, self.present), (self._old, self.earlier)):
            self._collect(side, outcome, warnings)

    def _launch_once(self) -> None:
        for contender in self._new.values():
            with contender.noting_errors():
                contender.record(Round(0, 0), contender.run(1))
                self._repetitions[contender].append(Repetition(contender.series))

    def _calibrate(self) -> None:
        for name, new in self._new.items():
            sides = list(filter(None, (new, self._old.get(name))))
            for side in sides:
                with side.noting_errors():
                    side.calibrate()
            # Alike on both sides, so that only the code differs.
            timing = Timing(*map(max, zip(*(side.timing for side in sides), strict=True)))
            for side in sides:
                side.timing = timing

    def _measure(self) -> None:
        settings = self._group.settings
        sampler = Sampler(
            settings,
            BACKENDS["cpu"],
            on_progress=lambda done: self._on_progress((repetition + done) / settings.repetitions),
        )
        for repetition in range(settings.repetitions):
            sampler.run(list(self._new.values()), self._pairs(is_first=repetition == 0))
            earlier = list(self._old.values()) * (repetition == 0)
            for contender in (*self._new.values(), *earlier):
                if contender.series.calls:
                    self._repetitions[contender].append(Repetition(contender.series))

    def _collect(
        self, side: Mapping[str, ExecutableContender], outcome: Outcome, warnings: list[str]
    ) -> None:
        for case in self._group.cases:
            if (contender := side.get(case.name)) and contender.error:
                outcome.add_error(case, contender.error)
            elif contender and (repetitions := self._repetitions[contender]):
                outcome.measurements.append(
                    _measurement(case, contender.launches, repetitions, warnings)
                )


def _measurement(
    case: Case, launches: Sequence[Row], repetitions: list[Repetition], warnings: list[str]
) -> Measurement:
    def in_a_call(rate_of: Callable[[Row], object]) -> float:
        rates = ((rate_of(row), row.real_time / NANOSECONDS_IN["s"]) for row in launches)
        return statistics.median(r * time if isinstance(r, float) else 0.0 for r, time in rates)

    counters: dict[str, list[float]] = {}
    for row in launches:
        for name, value in (row.counters or {}).items():
            counters.setdefault(name, []).append(value)
    return Measurement(
        name=case.name,
        cache="",
        bytes_moved=in_a_call(lambda row: row.bytes_per_second),
        repetitions=repetitions,
        accuracy=None,
        notes=[label] if (label := launches[-1].label) else [],
        warnings=warnings,
        items=in_a_call(lambda row: row.items_per_second),
        counters={name: statistics.median(values) for name, values in counters.items()},
    )

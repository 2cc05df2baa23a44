"""Sampling kernels in short shuffled rounds, so that drift hits them all alike."""

from __future__ import annotations

import math
import random
import time
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field

from kernelmark.backends.base import Backend, Sample, Timer
from kernelmark.measure.measurement import Series
from kernelmark.model.case import Case, Settings
from kernelmark.model.values import Work
from kernelmark.stats.intervals import ENOUGH_SAMPLES

# The fewest samples that even a kernel slower than max_time gets.
_FEWEST_SAMPLES = 3
_FEWEST_ROUNDS, _MOST_ROUNDS = 20, 1000  # Into which min_time is cut.
# Users' code may be slow at first in ways that ours is known not to be.
_USERS_WARMUP = 0.2
# A yardstick is in each of the first rounds, and then in one of so many.
_FULL_ROUNDS, _YARDSTICK_PERIOD = 8, 6


def warmup_for(case: Case, settings: Settings) -> float:
    usual = _USERS_WARMUP if case.kernel.is_users else 0.0
    return usual if settings.warmup is None else settings.warmup


@dataclass(eq=False)
class Runner:
    """A timer, and how many calls fill a sample."""

    timer: Timer
    # Wraps each use of the kernel. It may swallow an exception, and then sets `failed`.
    watch: Callable[[Runner], AbstractContextManager[None]] = lambda runner: nullcontext()
    # Runners that must be in every round that this one is in.
    partners: list[Runner] = field(default_factory=list)
    # Partners whose ratio need not be as precise.
    yardsticks: list[Runner] = field(default_factory=list)
    failed: bool = False
    series: Series = field(default_factory=Series)
    call_seconds: float = 0.0
    _calls: int = 1

    def sample(self, length: float) -> Sample | None:
        """Times calls for about `length` seconds. None if the kernel failed."""
        with self.watch(self):
            while True:
                expected = self._calls * self.call_seconds
                if expected and not length / 2 <= expected <= 4 * length:
                    self._calls = math.ceil(length / self.call_seconds)
                sample = self.timer.measure(self._calls)
                self.call_seconds = max(sample.seconds, 1e-9) / sample.calls
                # In a much shorter sample, reading the clock would count.
                if sample.seconds >= length / 2 or sample.calls < self._calls:
                    return sample
                self._calls = sample.calls
        return None

    def record(self, round_number: int, sample: Sample) -> None:
        self.series.by_round[round_number] = sample.seconds / sample.calls
        self.series.calls += sample.calls
        self.series.seconds += sample.seconds
        self.series.cpu_seconds += sample.cpu_seconds


class Sampler:
    def __init__(
        self, settings: Settings, backend: type[Backend], slice_for: Work | None = None
    ) -> None:
        """`slice_for` is the whole work, where `settings` cover only a share of it."""
        self._settings = settings
        self._shuffler = random.Random(settings.seed)
        least = (slice_for or settings.min_time).seconds
        shortest = max(backend.shortest_slice, least / _MOST_ROUNDS)
        self._longest = max(shortest, least / _FEWEST_ROUNDS)
        self.slice = max(shortest, min(backend.usual_slice, self._longest))

    def warm_up(self, runner: Runner, seconds: float, until: float = 0.0) -> None:
        """Stops early once a call takes no more than `until` seconds."""
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline and runner.sample(self.slice):
            if runner.call_seconds <= until:
                return

    def shuffled(self, runners: Sequence[Runner]) -> list[Runner]:
        return self._shuffler.sample(runners, len(runners))

    def run(self, runners: Sequence[Runner], on_progress: Callable[[float], None]) -> None:
        """Gives each runner, and each of their partners, a new series."""
        for runner in runners:
            for member in (runner, *runner.partners, *runner.yardsticks):
                member.series = Series()
        round_number, length = 0, self.slice
        while needy := [runner for runner in runners if self._needs_more(runner)]:
            partners = [partner for runner in needy for partner in runner.partners]
            if round_number < _FULL_ROUNDS or round_number % _YARDSTICK_PERIOD == 0:
                partners += [yardstick for runner in needy for yardstick in runner.yardsticks]
            taking_part = list(dict.fromkeys((*needy, *filter(self._has_time_left, partners))))
            for runner in self.shuffled(taking_part):
                if sample := runner.sample(length):
                    runner.record(round_number, sample)
            # Beside a slow kernel, quick ones take longer samples, so that all span the same time.
            slowest = max(runner.call_seconds for runner in taking_part)
            length = max(length, min(slowest, self._longest))
            round_number += 1
            on_progress(sum(map(self._progress, runners)) / len(runners))

    def rematch(self, runner: Runner, rivals: Sequence[Runner]) -> None:
        """A few rounds with all of them in each, and a new series for each."""
        rounds = min(len(runner.series.by_round), _FULL_ROUNDS)
        for member in (runner, *rivals):
            member.series = Series()
        for round_number in range(rounds):
            for member in self.shuffled([runner, *rivals]):
                if not runner.failed and (sample := member.sample(self.slice)):
                    member.record(round_number, sample)

    def _progress(self, runner: Runner) -> float:
        """How much of the least work is done."""
        series, least = runner.series, self._settings.min_time
        return min(
            1.0,
            len(series.by_round) / _FEWEST_SAMPLES,
            series.seconds / least.seconds if least.seconds else 1.0,
            series.calls / least.iterations if least.iterations else 1.0,
        )

    def _has_time_left(self, runner: Runner) -> bool:
        in_time = runner.series.seconds < self._settings.max_time
        return not runner.failed and (in_time or self._progress(runner) < 1)

    def _needs_more(self, runner: Runner) -> bool:
        if not self._has_time_left(runner):
            return False
        if self._progress(runner) < 1 or len(runner.series.by_round) < ENOUGH_SAMPLES:
            return True
        return not runner.series.has_converged(self._settings.precision)

"""The sampler and the statistics, on simulated clocks."""

import itertools
import random

import pytest

from kernelmark.backends.cpu.backend import CpuBackend
from kernelmark.backends.timer import Sample, Timer
from kernelmark.measure import limits as limit
from kernelmark.measure.sampler import Runner, Sampler
from kernelmark.model.case import Settings
from kernelmark.model.values import Work
from kernelmark.stats.intervals import Estimate, median, verdict


class Simulated(Timer):
    def __init__(self, seconds, noise=lambda: 1.0, log=None):
        self._seconds, self._noise, self._log = seconds, noise, [] if log is None else log

    def call(self):
        return self.measure(1)

    def measure(self, calls):
        self._log.append(self)
        seconds = 30e-9 + calls * self._seconds * self._noise()
        return Sample(calls, seconds, seconds)


def sample(*runners, **settings):
    Sampler(Settings(**settings), CpuBackend).run(runners, lambda fraction: None)


def test_a_steady_kernel_stops_at_min_time_and_the_clock_does_not_count():
    runner = Runner(Simulated(2e-9))
    sample(runner)
    assert 0.1 <= runner.series.seconds < 0.105
    assert runner.series.median().value == pytest.approx(2e-9, rel=1e-3)


def test_min_time_in_iterations():
    runner = Runner(Simulated(0.1))
    sample(runner, min_time=Work(iterations=25))
    assert runner.series.calls == 25


def test_a_jittery_kernel_stops_at_max_time_unconverged():
    rng = random.Random(0)
    runner = Runner(Simulated(1e-3, lambda: rng.uniform(1, 4)))
    sample(runner, max_time=0.3)
    assert 0.3 <= runner.series.seconds < 0.31
    assert not runner.series.has_converged(0.01)


def test_rounds_are_shuffled_and_cancel_drift():
    ticks, log = itertools.count(), []
    quick, slow = (
        Runner(Simulated(t, lambda: 1 + next(ticks) / 300, log)) for t in (1e-4, 1.05e-4)
    )
    slow.partners = [quick]
    sample(quick, slow)
    assert slow.series.over(quick.series).value == pytest.approx(1.05, rel=0.005)
    assert len(set(itertools.pairwise(log[10:]))) == 4


@pytest.mark.parametrize("count", [2, 3, 5, 6, 10, 100, 2000])
def test_the_interval_covers_the_median_95_times_in_100(count):
    rng = random.Random(count)
    estimates = [median([rng.lognormvariate(0, 0.2) for _ in range(count)]) for _ in range(400)]
    assert 0.92 <= sum(low <= 1 <= high for _, low, high in estimates) / 400 <= 0.995


@pytest.mark.parametrize(
    ("estimate", "expected"),
    [
        ((1.05, 1.03, 1.07), "faster"),
        ((0.9, 0.85, 0.95), "slower"),
        ((1.01, 1.005, 1.015), "same"),
        ((1.0, 0.9, 1.1), "inconclusive"),
        ((1.3, 0.99, 1.6), "inconclusive"),
    ],
)
def test_verdicts(estimate, expected):
    assert verdict(Estimate(*estimate)) == expected


@pytest.mark.parametrize("luck", [1.0, 0.5])
def test_a_variant_that_lost_the_race_by_chance_still_sets_the_limit(monkeypatch, luck):
    chance = [luck]
    slow = [Runner(Simulated(1.2e-3, lambda: chance[0])) for _ in range(2)]
    variants = [*slow, Runner(Simulated(0.8e-3))]
    monkeypatch.setattr(limit, "_variants", lambda *_: variants)
    sampler = Sampler(Settings(), CpuBackend)
    yardstick = limit.Limit(None, None, sampler, 1)
    chance[0] = 1.0
    runners = [Runner(Simulated(t), yardsticks=yardstick.finalists) for t in (1e-3, 2e-3)]
    sampler.run(runners, lambda fraction: None)
    fractions = [fraction.value for fraction in yardstick.fractions(runners)]
    assert fractions == pytest.approx([0.8, 0.4], rel=1e-3)

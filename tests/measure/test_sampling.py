"""The sampler and the statistics, on simulated clocks."""

import contextlib
import itertools
import math
import random

import pytest

from kernelmark.backends.cpu.backend import CpuBackend
from kernelmark.backends.timer import Sample
from kernelmark.measure.contender import Contender
from kernelmark.measure.limits import Limit
from kernelmark.measure.pairs import Pair
from kernelmark.measure.sampler import Sampler
from kernelmark.model.case import Settings
from kernelmark.model.values import Work
from kernelmark.stats import student
from kernelmark.stats.intervals import Estimate, median, verdict


class Simulated(Contender):
    def __init__(self, seconds, noise=lambda: 1.0, log=None, process=None, warmup=0.0):
        super().__init__(process, warmup)
        self._seconds, self._noise, self._log = seconds, noise, [] if log is None else log
        self.bias = 1.0

    def run(self, calls):
        self._log.append(self)
        seconds = 30e-9 + calls * self._seconds * self._noise() * self.bias
        return Sample(calls, seconds, seconds)


def sample(*contenders, **settings):
    Sampler(Settings(**settings), CpuBackend).run(contenders)


def test_a_steady_kernel_stops_at_min_time_and_the_clock_does_not_count():
    contender = Simulated(2e-9)
    sample(contender)
    assert 0.1 <= contender.series.seconds < 0.105
    assert contender.series.median().value == pytest.approx(2e-9, rel=1e-3)


def test_min_time_in_iterations():
    contender = Simulated(0.1)
    sample(contender, min_time=Work(iterations=25))
    assert contender.series.calls == 25


def test_a_jittery_kernel_stops_at_max_time_unconverged():
    rng = random.Random(0)
    contender = Simulated(1e-3, lambda: rng.uniform(1, 4))
    sample(contender, max_time=0.3)
    assert 0.3 <= contender.series.seconds < 0.31
    assert not contender.series.has_converged(0.01)


def test_rounds_are_shuffled_and_cancel_drift():
    ticks, log = itertools.count(), []
    quick, slow = (Simulated(t, lambda: 1 + next(ticks) / 300, log) for t in (1e-4, 1.05e-4))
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
def test_a_variant_that_lost_the_race_by_chance_still_sets_the_limit(luck):
    chance = [luck]
    slow = [Simulated(1.2e-3, lambda: chance[0]) for _ in range(2)]
    sampler = Sampler(Settings(), CpuBackend)
    limit = Limit([*slow, Simulated(0.8e-3)], sampler)
    chance[0] = 1.0
    contenders = [Simulated(t) for t in (1e-3, 2e-3)]
    for contender in contenders:
        contender.limit_kernels = limit.kernels
    sampler.run(contenders)
    fractions = [fraction.value for fraction in limit.fractions(contenders)]
    assert fractions == pytest.approx([0.8, 0.4], rel=1e-3)


def test_a_slow_start_is_not_in_the_result(monkeypatch):
    log = []
    monkeypatch.setattr("time.monotonic", lambda: 0.01 * len(log))
    contender = Simulated(1e-3, lambda: 8 if len(log) <= 15 else 1, log, warmup=0.2)
    sampler = Sampler(Settings(), CpuBackend)
    sampler.warm_up(contender)
    sampler.run([contender])
    assert max(contender.series.by_round.values()) == pytest.approx(1e-3, rel=1e-3)


def compare_in_processes(seed, ratio, bias, noise=0.01, **options):
    """`bias` is the deviation of the ratio between two processes."""
    rng = random.Random(seed)
    old, new = (
        Simulated(seconds, lambda: rng.lognormvariate(0, noise), process=name)
        for name, seconds in (("old", 2e-3), ("new", 2e-3 / ratio))
    )
    new.partners = [] if options.get("is_thorough") else [old]

    def draw_biases():
        old.bias, new.bias = (rng.lognormvariate(0, bias / math.sqrt(2)) for _ in range(2))

    @contextlib.contextmanager
    def restart(contenders, generation):
        first = old.bias, new.bias
        draw_biases()
        yield
        old.bias, new.bias = first

    draw_biases()
    pair, settings = Pair(old, new, **options), Settings(min_time=Work(0.03), max_time=0.03)
    Sampler(settings, CpuBackend, restart).run([new, *new.partners], [pair])
    return pair


@pytest.mark.parametrize("is_thorough", [False, True], ids=["baseline", "against"])
@pytest.mark.parametrize("ratio", [1.0, 0.95, 1.1, 2.0])
@pytest.mark.parametrize("bias", [0.005, 0.03])
def test_a_speedups_interval_covers_the_truth_wherever_sampling_stops(is_thorough, ratio, bias):
    # False alarms are so rare that fewer trials could not tell 2% from 3%.
    seeds = range(1500 if ratio == 1 else 300)
    pairs = [compare_in_processes(seed, ratio, bias, is_thorough=is_thorough) for seed in seeds]
    speedups = [pair.evidence().speedup for pair in pairs]
    assert sum(low <= ratio <= high for _, low, high in speedups) >= 0.95 * len(pairs)
    if ratio == 1:
        assert sum(verdict(s) in ("faster", "slower") for s in speedups) <= 0.03 * len(pairs)
    if (ratio, bias) == (0.95, 0.005):
        assert all(verdict(speedup) == "slower" for speedup in speedups)


def test_only_a_close_call_costs_new_processes():
    assert compare_in_processes(0, 2.0, 0.005).generations == 1
    assert compare_in_processes(0, 1.03, 0.005).generations >= 6
    assert compare_in_processes(0, 2.0, 0.005, is_thorough=True).generations == 6


@pytest.mark.parametrize(
    ("seconds", "noise"), [(1e-3, 0.03), (1e-3, 0.1), (0.02, 0.015), (0.05, 0.01)]
)
def test_a_times_interval_covers_the_truth_wherever_sampling_stops(seconds, noise):
    rng, covered = random.Random(0), 0
    for _ in range(500):
        sample(contender := Simulated(seconds, lambda: rng.lognormvariate(0, noise)))
        _, low, high = contender.series.median()
        covered += low <= seconds + 30e-9 <= high
    assert covered >= 0.95 * 500


@pytest.mark.parametrize("freedom", [1, 2, 3, 4, 7, 15, 40])
def test_students_distribution_is_scipys(freedom):
    stats = pytest.importorskip("scipy.stats")
    for t in (-50, -3, -0.1, 0, 2):
        assert student.cdf(t, freedom) == pytest.approx(stats.t.cdf(t, freedom), abs=1e-12)
    assert student.critical_value(0.005, freedom) == pytest.approx(stats.t.isf(0.005, freedom))

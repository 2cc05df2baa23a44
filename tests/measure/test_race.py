"""Races among contenders whose times are scripted."""

import math
import random

import pytest

from kernelmark.backends.cpu.backend import CpuBackend
from kernelmark.backends.timer import Sample
from kernelmark.measure.contender import Contender
from kernelmark.measure.race import Race
from kernelmark.measure.sampler import Sampler
from kernelmark.model.case import Settings
from kernelmark.model.errors import CaseFailed

MARGINS = (math.inf, 1.25, 1.1, 1.05, *[1.03] * 10)


class Machine:
    """With `slowdown`, it is that much slower for 60 ms in every 100."""

    def __init__(self, seed, slowdown=1.0):
        self.rng, self.slowdown, self.now = random.Random(seed), slowdown, 0.0

    def take(self, seconds):
        seconds *= (1 + self.rng.expovariate(200)) * (self.slowdown if self.now % 0.1 < 0.06 else 1)
        self.now += seconds
        return seconds


class Scripted(Contender):
    def __init__(self, machine, seconds, lives=math.inf):
        super().__init__()
        self.machine, self.seconds, self.lives, self.turns = machine, seconds, lives, 0

    def run(self, calls):
        self.turns += 1
        if self.turns > self.lives:
            raise CaseFailed("crashed", "gone")
        return Sample(calls, self.machine.take(calls * self.seconds), 0.0)


def raced(contenders, seed=0):
    race = Race(contenders, Sampler(Settings(seed=seed), CpuBackend))
    race.run(MARGINS, kept=3)
    return race


@pytest.mark.parametrize("slowdown", [1.0, 2.0])
def test_the_best_is_among_the_first_three_even_under_bursts_of_load(slowdown):
    for seed in range(20):
        machine = Machine(seed, slowdown)
        contenders = [Scripted(machine, 1e-3 * 1.02**rank) for rank in range(60)]
        assert contenders[0] in [s.contender for s in raced(contenders, seed).leaders()[:3]]


def test_the_clearly_slower_get_two_samples_and_still_a_time():
    machine = Machine(0)
    contenders = [Scripted(machine, 1e-3 * time) for time in (1, 1, 1, 1, 2, 5)]
    standings = raced(contenders).standings()
    assert [c.turns for c in contenders[4:]] == [2, 2]
    assert min(c.turns for c in contenders[:4]) >= len(MARGINS)
    assert [s.seconds for s in standings[4:]] == pytest.approx([2e-3, 5e-3], rel=0.03)


@pytest.mark.parametrize("lives", [0, 1, 2, 3])
def test_a_leader_that_fails_takes_no_other_with_it(lives):
    machine = Machine(0)
    contenders = [Scripted(machine, 1e-3, lives), Scripted(machine, 9e-3)]
    assert [s.contender for s in raced(contenders).standings()] == contenders[1:]


class Preempted(Scripted):
    """Most of its samples share the CPU with other processes, and say so."""

    def run(self, calls):
        sample, crowd = super().run(calls), self.machine.rng.choice([1, 2, 2.5, 3, 3.5, 4])
        return Sample(
            calls, crowd * sample.seconds, sample.seconds, 1 / crowd if crowd > 1 else None
        )


def test_waiting_for_a_cpu_does_not_count_against_a_long_call():
    for seed in range(20):
        machine = Machine(seed)
        contenders = [Preempted(machine, 0.01 * 1.02**rank) for rank in range(30)]
        assert contenders[0] in [s.contender for s in raced(contenders, seed).leaders()[:3]]

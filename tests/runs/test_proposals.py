import itertools
import random

from hypothesis import given, settings
from hypothesis import strategies as st

from kernelmark.runs.search.proposals import Proposer


@settings(max_examples=15)
@given(st.integers(0, 2**31), st.integers(1, 50))
def test_only_untried_variants_of_a_ragged_space_are_proposed(seed, count):
    rng = random.Random(seed)
    every = itertools.product([16, 8, 128], ["a", "b", "c"], ["0.5", "2"], [7])
    variants = [dict(zip("WXYZ", point, strict=True)) for point in every if rng.random() < 0.8]
    tried = {index: rng.choice([None, 1.0, 2.0]) for index in range(0, len(variants), 3)}
    chosen = Proposer(variants, seed).propose(tried, count)
    assert len(set(chosen) - tried.keys()) == len(chosen) == min(count, len(variants) - len(tried))


def test_it_finds_the_bottom_of_a_slanted_valley_among_10_000_variants():
    points = list(itertools.product(range(10), repeat=4))
    costs = [
        1 + (a + b - 9) ** 2 + 0.2 * (a - 7) ** 2 + abs(c - d - 1) + 0.1 * d
        for a, b, c, d in points
    ]
    proposer = Proposer([dict(zip("ABCD", point, strict=True)) for point in points], seed=0)
    tried = {index: costs[index] for index in random.Random(0).sample(range(10_000), 36)}
    while len(tried) < 300:
        tried |= {index: costs[index] for index in proposer.propose(tried, 20)}
    assert min(tried.values()) <= 1.1 * min(costs)

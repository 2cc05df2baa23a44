import pytest

from kernelmark.report.searches import Search, Trial, best_single_choice


def search(n, times, unchecked=()):
    trials = [
        Trial({"T": tile}, "timed" if time else "wrong", time, checked=tile not in unchecked)
        for tile, time in enumerate(times)
    ]
    place = {"suite": "s", "params": {"n": n}, "backend": "cpu", "kernel": "k", "threads": 1}
    return Search(**place, variants=len(times), trials=trials)


def test_the_single_choice_has_the_least_mean_slowdown_whatever_the_shapes_sizes():
    choice = best_single_choice([search(1, [10, 12, 40]), search(2, [3000, 1500, 1000])])
    assert (choice.defines, choice.slowdowns) == ({"T": 1}, pytest.approx([1.2, 1.5]))


def test_the_single_choice_has_passed_every_check_at_every_shape():
    first = search(1, [10, 11, 40])
    assert best_single_choice([first, search(2, [None, 10, 90], [1])]).defines == {"T": 2}
    assert best_single_choice([first, search(2, [None, None, None])]) is None

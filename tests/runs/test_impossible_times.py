"""When a time counts as one that the memory limit rules out."""

import pytest

from kernelmark.runs.verification import is_beyond
from kernelmark.stats.intervals import median


@pytest.mark.parametrize(
    ("fractions", "is_refused"),
    [
        ([1.5, 1.45, 1.55, 1.5, 1.48, 1.52], True),
        ([110, 115, 0.9, 112, 140, 113], True),
        ([0.9, 1.0, 40, 0.95, 1.1, 0.97], False),
        ([1.5, 1.0, 1.6, 1.4, 0.9, 1.7], False),
    ],
    ids=["plainly over", "the kernel stalled once", "the limit kernel stalled once", "unclear"],
)
def test_a_stalled_sample_neither_excuses_nor_condemns(fractions, is_refused):
    assert is_beyond(median(fractions), 1.3) == is_refused

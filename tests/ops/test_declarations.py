"""The expressions of `inputs` and `flops`."""

import pytest

from kernelmark.model.definition import Expression
from kernelmark.ops.reference.declarations import evaluate


def value_of(text):
    return evaluate(Expression(text, "s.yaml:1"), {"n": 3, "n2k": 5})


@pytest.mark.parametrize(
    ("text", "value"),
    [("2^20", 2**20), ("2 * n^3", 54), ("1.5Ki + 1M", 1_001_536), ("n2k", 5), ("'4K^'", "4K^")],
)
def test_counts_are_spelt_as_in_the_rest_of_a_suite(text, value):
    assert value_of(text) == value
    assert value_of("fp32[4Ki, 2^4]").tensor.shape == (4096, 16)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("fp32(n)", "an array is like fp32"),
        ("fp32[n] * 2", "an array is like fp32"),
        ("fp32[n].rang(0, 1)", r"\.range\(low, high\)"),
        ("fp32[n].range(1)", r"\.range\(low, high\)"),
        ("fp32[n].sorted", "lacks its parentheses"),
        ("same", "for text, write \"'same'\""),
        ("data/w.npy", "write {file: data/w.npy}"),
    ],
)
def test_a_mistake_is_told_how_to_write_it(text, words):
    with pytest.raises(ValueError, match=words):
        value_of(text)

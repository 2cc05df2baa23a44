import math
from fractions import Fraction

import numpy as np
import pytest

import oracle
from kernelmark import kernels
from kernelmark.model.errors import Mismatch
from kernelmark.ops.bf16_math import Bf16Math
from kernelmark.ops.compute import Compute
from kernelmark.verify.judge import Judge
from places import BF16, LENGTHS

SPECIALS = [0, 1, 0x7F, 0x80, 0x81, 0x3F80, 0x3F88, 0x5F80, 0x7F7F, 0x7F80, 0x7F81, 0x7FC0]
SPECIALS += [code | 0x8000 for code in SPECIALS]


def from_codes(codes):
    return np.array(codes, np.uint16).view(BF16)


def exact_fma(a, b, c):
    """In rational arithmetic."""
    if not all(map(math.isfinite, (a, b, c))) or a * b == -c:
        return a * b + c
    exact = Fraction(a) * Fraction(b) + Fraction(c)
    step = Fraction(2) ** -133
    while abs(exact) >= 256 * step:
        step *= 2
    rounded = float(round(exact / step) * step)
    return math.copysign(math.inf if abs(rounded) >= 2.0**128 else rounded, exact)


def extreme(pick, a, b):
    numbers = [value for value in (a, b) if not math.isnan(value)]
    return pick(numbers, key=lambda value: (value, math.copysign(1, value)), default=math.nan)


@pytest.fixture(scope="module")
def triples():
    rng = np.random.default_rng(0)
    corners = np.stack(np.meshgrid(SPECIALS, SPECIALS, SPECIALS)).reshape(3, -1)[:, ::2]
    anything = rng.integers(0, 1 << 16, (3, 3000))
    # Products in range, often ties, and addends of every size down to far below them.
    near = rng.integers(0x3E00, 0x4100, (3, 6000)) & 0xFFF8 | rng.integers(0, 2, (3, 6000)) << 15
    near[2] -= rng.integers(0, 100, 6000) << 7
    # Products on both sides of the ends of float32's range.
    edges = rng.integers(0, 0x200, (3, 2048)) + np.repeat(
        [[0x1F00, 0x5E80], [0x1F00, 0x5E80], [0, 0xFD80]], 1024, axis=1
    )
    a, b, c = from_codes(np.concatenate((near, edges, corners, anything), axis=1))
    floats = np.stack((a, b, c)).astype(np.float64).T.tolist()
    results = {
        "fma": [exact_fma(*row) for row in floats],
        "fmin": [extreme(min, *row[:2]) for row in floats],
        "fmax": [extreme(max, *row[:2]) for row in floats],
    }
    return (a, b, c), {name: np.float32(result).astype(BF16) for name, result in results.items()}


@pytest.mark.parametrize("fn", ["fmin", "fmax", "fma"])
def test_bit_exact(device, triples, fn):
    operands = [device.put(array) for array in triples[0][: 2 + (fn == "fma")]]
    for kernel in device.variants("bf16_math"):
        result = getattr(kernels, fn)(*operands, kernel=kernel)
        oracle.assert_same(device.get(result), triples[1][fn])


@pytest.mark.parametrize("fn", ["fmin", "fmax", "fma"])
def test_the_reference_is_bit_exact(triples, fn):
    operands, expected = triples[0][: 2 + (fn == "fma")], triples[1][fn].copy()
    judge = Judge(Bf16Math(len(expected), fn), operands, Compute())
    assert judge([expected], "float32").relative_error < 2**-8
    expected.view(np.uint16)[9] ^= 1
    with pytest.raises(Mismatch, match="index 9"):
        judge([expected], "library")


def test_fma_rounds_once(library):
    a, c = from_codes([0x3F88, 0x3F88]), from_codes([0x3080, 0x2180])
    result = kernels.fma(library.put(a), library.put(a), library.put(c))
    assert library.get(result).view(np.uint16).tolist() == [0x3F91, 0x3F91]


def test_fabs_of_every_code(device):
    codes = np.arange(1 << 16, dtype=np.uint16)
    for kernel in device.variants("bf16_math"):
        result = kernels.fabs(device.put(codes.view(BF16)), kernel=kernel)
        assert np.array_equal(device.get(result).view(np.uint16), codes & 0x7FFF)


def test_every_length_and_alignment(device):
    a, b = np.random.default_rng(0).normal(size=(2, max(LENGTHS))).astype(BF16)
    for length in LENGTHS:
        operands = [device.put(array[:length], length % 3) for array in (a, b)]
        expected = np.pad(np.maximum(a, b)[:length], 8, constant_values=9)
        for kernel in device.variants("bf16_math"):
            fenced = device.put(np.full(length + 16, 9, BF16))
            kernels.fmax(*operands, out=fenced[8 : 8 + length], kernel=kernel)
            assert np.array_equal(device.get(fenced), expected), (kernel, length)


def test_other_types_and_shapes_are_refused():
    with pytest.raises(TypeError, match="bfloat16"):
        kernels.fabs(np.ones(3, np.float32))
    with pytest.raises(ValueError, match="b must have shape"):
        kernels.fmin(np.ones(3, BF16), np.ones(4, BF16))

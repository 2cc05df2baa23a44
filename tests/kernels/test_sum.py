import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from kernelmark import kernels
from places import LENGTHS, Numpy

FINITE = st.floats(width=32, allow_nan=False, allow_infinity=False)


def test_every_kernel_counts_each_element_once(device):
    integers = np.random.default_rng(0).integers(-99, 100, max(LENGTHS)).astype(np.float32)
    variants = device.variants("sum")
    assert f"{device.backend}.tuned" in variants
    for length in LENGTHS:
        x, expected = device.put(integers[:length], length % 5), math.fsum(integers[:length])
        for kernel in variants:
            for threads in (1, 2):
                assert kernels.sum(x, kernel, threads) == expected, (kernel, length, threads)


@pytest.mark.parametrize("length", [2**20 + 1, 2**25 + 1])
def test_tuned_counts_each_element_once_in_its_largest_blocks(device, length):
    integers = np.random.default_rng(0).integers(1, 100, length, np.int8)
    assert kernels.sum(device.put(integers.astype(np.float32))) == integers.sum()


def test_a_serial_float32_sum_of_ones_stops_at_2_to_the_24():
    ones = np.ones(2**25, np.float32)
    assert kernels.sum(ones, kernel="cpu.accumulate_f32") == 2**24
    assert kernels.sum(ones) == 2**25


def test_float64_kernels_never_add_in_float32():
    x = np.tile(np.float32([2**24, 1, 1, 1, 1, 2**24, 1]), 5000)
    for kernel in Numpy().variants("sum"):
        if "f64" in kernel:
            assert kernels.sum(x, kernel) == math.fsum(x), kernel


@pytest.mark.parametrize("distribution", ["random", "standard_normal"])
def test_tuned_is_within_1e_12_and_repeats_exactly(device, distribution):
    x = getattr(np.random.default_rng(1), distribution)(3_000_001, dtype=np.float32)
    totals = {kernels.sum(device.put(x)) for _ in range(5)}
    assert len(totals) == 1
    assert totals.pop() == pytest.approx(math.fsum(x), rel=1e-12, abs=0)


@given(arrays(np.float32, st.integers(0, 700), elements=FINITE))
def test_exact_equals_fsum(x):
    assert kernels.sum(x, kernel="cpu.exact") == math.fsum(x)


@pytest.mark.parametrize("span", [1, 20, 60, 254])
def test_exact_gives_fsums_bits_on_any_thread_count(span):
    rng = np.random.default_rng(span)
    bits = rng.integers(0, span << 23, 300_007) + ((254 - span) // 2 << 23)
    x = bits.astype(np.uint32).view(np.float32) * rng.choice(np.float32([-1, 1]), len(bits))
    for data in (x, np.concatenate((x, np.float32([2**-149]), -x[::-1]))):
        assert {kernels.sum(data, "cpu.exact", t) for t in (1, 2, 3, 7)} == {math.fsum(data)}


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize(
    ("terms", "expected"),
    [
        ([2**53, 1], 2**53),
        ([2**53, 3], 2**53 + 4),
        ([2**53, 1, 2**-149], 2**53 + 2),
        ([2**53, 3, -(2**-149)], 2**53 + 2),
    ],
)
def test_exact_rounds_ties_to_even_and_sees_the_last_bit(sign, terms, expected):
    assert kernels.sum(np.float32(terms) * sign, kernel="cpu.exact") == expected * sign


@pytest.mark.parametrize("kernel", ["cpu.tuned", "cpu.exact"])
def test_infinities_and_nan(kernel):
    x = np.ones(5000, np.float32)
    x[17] = np.inf
    assert kernels.sum(x, kernel) == np.inf
    x[4000] = -np.inf
    assert math.isnan(kernels.sum(x, kernel))

import numpy as np
import pytest

import oracle
from kernelmark import kernels
from kernelmark.ops.relu import Relu
from places import LENGTHS


def variants(device, format):
    applicable = {k.name for k in Relu.kernels if not k.mismatch({"dtype": format})}
    return [name for name in device.variants("relu") if name in applicable]


def expected(x):
    return np.maximum(x.astype(np.float64), 0)


@pytest.mark.parametrize("format", oracle.FLOATS)
def test_every_length_and_alignment_touches_only_its_own_elements(device, format):
    data = oracle.quantize(np.random.default_rng(0).normal(size=max(LENGTHS)), format)
    for length in LENGTHS:
        x = device.put(data[:length], length % 3)
        for kernel in variants(device, format):
            fenced = device.put(np.full(length + 16, -5, data.dtype), length % 4)
            kernels.relu(x, out=fenced[8 : 8 + length], kernel=kernel)
            wanted = np.pad(expected(data[:length]), 8, constant_values=-5)
            assert np.array_equal(device.get(fenced).astype(np.float64), wanted), (kernel, length)


@pytest.mark.parametrize("format", oracle.FLOATS)
def test_every_value_with_nan_kept(device, format):
    x = oracle.every_value("bf16" if format == "fp32" else format).astype(oracle.FLOATS[format])
    for kernel in variants(device, format):
        result = device.get(kernels.relu(device.put(x), kernel=kernel))
        np.testing.assert_array_equal(result.astype(np.float64), expected(x))


@pytest.mark.parametrize("threads", [1, 3])
def test_arrays_large_enough_to_bypass_the_cache(threads):
    x = np.random.default_rng(0).standard_normal(3_500_003, dtype=np.float32)[1:]
    assert np.array_equal(kernels.relu(x, threads=threads), np.maximum(x, 0))


@pytest.mark.gpu
def test_a_variant_refuses_another_type():
    import cupy

    with pytest.raises(RuntimeError, match="format"):
        kernels.relu(cupy.ones(8, np.float16), kernel="cuda.f32x4")

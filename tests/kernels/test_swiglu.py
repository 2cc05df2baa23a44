import itertools

import numpy as np
import pytest

import oracle
from kernelmark import kernels

INPUTS = [*oracle.FLOATS, *oracle.SCALED]
OUTPUTS = [*oracle.FLOATS, "fp8", "mxfp4"]
BIASES = [None, *oracle.FLOATS]
# Rows, dim, and the offset of every array from an aligned address.
LAYOUTS = [(3, 64, 0), (5, 40, 0), (4, 36, 0), (7, 33, 0), (2, 1, 0), (3, 64, 1), (2, 45, 3)]
# Ragged rows that a GPU takes four at a time.
LAYOUTS += [(8, 33, 0), (12, 2, 0), (4, 1, 0)]


@pytest.fixture(params=["tuned", "plain"])
def kernel(request):
    return request.param


def assert_rounds_from(result, exact, output, rounding="floor"):
    """Between the roundings of the least and greatest values that float32 error allows."""
    slack = 1e-5 * np.abs(exact) + 1e-5
    if output == "mxfp4":
        # Seeded data keeps peaks away from the boundaries between scales.
        wanted = oracle.quantize(exact, output, rounding)
        assert np.array_equal(result.scales, wanted.scales)
        assert result.codes.shape == wanted.codes.shape
        padding = np.stack((result.codes & 15, result.codes >> 4), -1).reshape(len(exact), -1)
        assert not padding[:, exact.shape[1] :].any()
        factors = np.repeat(2.0 ** (wanted.scales - 127.0), 32, axis=1)[:, : exact.shape[1]]
        low, high = (
            oracle.values(oracle.quantize(edge / factors, "fp4", scale=1)) * factors
            for edge in (exact - slack, exact + slack)
        )
    else:
        scale = float(result.scales) if output == "fp8" else None
        low, high = (
            oracle.values(oracle.quantize(edge, output, scale=scale))
            for edge in (exact - slack, exact + slack)
        )
    actual = oracle.values(result)
    assert actual.shape == exact.shape
    assert ((low <= actual) & (actual <= high)).all()


def test_known_values(library, kernel):
    x = library.put(np.float32([[1, 0, 8, 8], [8, -8, -1, 2]]))
    expected = [[0.8457957659, 55.9996250264], [-41.9997187698, -0.4626127022]]
    np.testing.assert_allclose(library.get(kernels.swiglu(x, kernel=kernel)), expected, rtol=5e-7)


@pytest.mark.parametrize(("source", "output"), list(itertools.product(INPUTS, OUTPUTS)))
def test_every_combination_and_layout(device, kernel, source, output):
    rng = np.random.default_rng(2)
    for (rows, dim, offset), bias_format in itertools.product(LAYOUTS, BIASES):
        # Blocks of different sizes, so that a scale from the wrong block shows.
        sizes = np.repeat(2.0 ** -rng.integers(0, 4, (rows, dim)), 32, axis=1)[:, : 2 * dim]
        x = oracle.quantize(rng.uniform(-12, 12, (rows, 2 * dim)) * sizes, source)
        bias = bias_format and oracle.quantize(rng.uniform(-1, 1, 2 * dim), bias_format)
        rounding = "ceil" if rows % 2 else "floor"
        result = kernels.swiglu(
            device.put(x, offset),
            bias_format and device.put(bias, offset),
            output=output,
            output_scale=0.11 if output == "fp8" else None,
            scale_rounding=rounding,
            kernel=kernel,
        )
        assert_rounds_from(device.get(result), oracle.swiglu(x, bias), output, rounding)


def test_every_bf16_gate_is_within_4e_6(device):
    gates = oracle.every_value("bf16")
    gates = gates[(gates > -51) & (np.abs(gates) > 1e-30)]
    linears = np.random.default_rng(0).uniform(-12, 12, len(gates)).astype(gates.dtype)
    x = np.stack((gates, linears), axis=1)
    result = device.get(kernels.swiglu(device.put(x)))
    np.testing.assert_allclose(result, oracle.swiglu(x), rtol=4e-6, atol=1e-43)


@pytest.mark.parametrize("output", oracle.FLOATS)
def test_nan_propagates_and_a_very_negative_gate_gives_zero(device, kernel, output):
    nan, inf = np.nan, np.inf
    x = np.float32([[nan, 1], [1, nan], [-60, 1], [-1e38, 1], [-inf, 1], [inf, -inf]])
    result = device.get(kernels.swiglu(device.put(x), output=output, kernel=kernel))
    np.testing.assert_allclose(
        result.astype(float).ravel(), [nan, nan, 0, 0, 0, -42], rtol=1e-5, atol=1e-40
    )


def test_nan_reaches_scaled_outputs(device, kernel):
    x = np.ones((1, 128), np.float32)
    x[0, 70] = np.nan
    for output, lost in (("fp8", [35]), ("mxfp4", list(range(32, 64)))):
        result = device.get(kernels.swiglu(device.put(x), output=output, kernel=kernel))
        assert np.flatnonzero(np.isnan(oracle.values(result))).tolist() == lost


@pytest.mark.parametrize(("alpha", "limit"), [(1, 3.3), (0, 7), (-0.5, 20), (4, np.inf)])
def test_alpha_and_limit(device, kernel, alpha, limit):
    x = np.random.default_rng(0).uniform(-12, 12, (9, 50)).astype(np.float32)
    result = device.get(kernels.swiglu(device.put(x), alpha=alpha, limit=limit, kernel=kernel))
    np.testing.assert_allclose(result, oracle.swiglu(x, None, alpha, limit), rtol=1e-5)


def test_fp8_takes_its_scale_from_the_largest_result(library):
    x = np.random.default_rng(0).uniform(-3, 3, (4, 64)).astype(np.float32)
    result = library.get(kernels.swiglu(library.put(x), output="fp8"))
    assert result.scales == pytest.approx(np.abs(oracle.swiglu(x)).max() / 448, rel=1e-6)
    assert_rounds_from(result, oracle.swiglu(x), "fp8")


@pytest.mark.parametrize(
    ("rows", "dim"), [(1500, 2048), (4001, 1023), (4004, 1023), (1, 3_200_001)]
)
@pytest.mark.parametrize("has_bias", [False, True])
def test_shapes_that_are_shared_among_threads_and_streamed(device, rows, dim, has_bias):
    rng = np.random.default_rng(0)
    x = (rng.random((rows, 2 * dim), np.float32) * 24 - 12).astype(oracle.FLOATS["bf16"])
    bias = x[0] if has_bias else None
    result = device.put(np.zeros((rows, dim), np.float32), offset=rows % 2)
    kernels.swiglu(device.put(x), device.put(bias) if has_bias else None, threads=3, out=result)
    assert_rounds_from(device.get(result), oracle.swiglu(x, bias), "fp32")


@pytest.mark.parametrize("shape", [(0, 8), (3, 0), (8,), (2, 3, 8)])
@pytest.mark.parametrize("output", OUTPUTS)
def test_empty_arrays_and_other_ranks(device, kernel, shape, output):
    result = kernels.swiglu(device.put(np.ones(shape, np.float32)), output=output, kernel=kernel)
    assert tuple(result.shape) == (*shape[:-1], shape[-1] // 2)
    np.testing.assert_allclose(oracle.values(device.get(result)), 1.6916, rtol=0.12)

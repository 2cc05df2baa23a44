"""The conversions of the tuned kernels, and those of the reference, against ml_dtypes."""

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import oracle
from kernelmark import kernels
from kernelmark.kernels import Quantized
from kernelmark.model.formats import FORMATS
from kernelmark.ops.matrix import Matrix


def around_every_tie():
    """Every bf16 and fp16 value, the ties between fp16 values, and all their neighbours."""
    coarse = oracle.every_value("bf16").astype(np.float32).view(np.uint32)
    halves = oracle.every_value("fp16").astype(np.float32)
    ties = (halves[:-1] / 2 + halves[1:] / 2).view(np.uint32)
    centres = np.concatenate((coarse, coarse + 0x8000, halves.view(np.uint32), ties))
    return np.concatenate((centres - 1, centres, centres + 1)).view(np.float32)[None]


def without_nan(x):
    return np.where(np.isnan(x), 0, x).astype(x.dtype)


def assert_same_codes(actual, expected):
    np.testing.assert_array_equal(actual.scales, expected.scales)
    np.testing.assert_array_equal(actual.codes, expected.codes)


def reference_quantize(x, like, rounding="floor"):
    codes, scales = np.zeros_like(like.codes), like.scales.copy()
    Matrix(np, FORMATS[like.format], codes, scales, x.shape[1]).assign(x, rounding)
    return Quantized(codes, scales, like.format, x.shape)


@pytest.mark.parametrize("format", ["fp16", "bf16"])
def test_every_16_bit_code_decodes(device, format):
    x = oracle.every_value(format)
    decoded = Quantized(device.put(x), None, format, x.shape).dequantize()
    oracle.assert_same(device.get(decoded), x.astype(np.float32))


@pytest.mark.parametrize("format", oracle.SCALED)
def test_every_code_decodes_under_every_scale(device, format):
    width = 512 if format.endswith("4") else 256
    codes = np.tile(np.arange(256, dtype=np.uint8), (256, 1))
    scales = np.array(0.375, np.float32)
    if format.startswith("mx"):
        scales = np.repeat(np.arange(256, dtype=np.uint8)[:, None], width // 32, axis=1)
    x = Quantized(codes, scales, format, (256, width))
    oracle.assert_same(device.get(device.put(x).dequantize()), oracle.values(x).astype(np.float32))
    oracle.assert_same(Matrix(np, FORMATS[format], codes, scales, width).values(), oracle.values(x))


@pytest.mark.parametrize("format", ["fp16", "bf16"])
def test_rounding_to_16_bits(device, format):
    x = around_every_tie()
    result = device.get(kernels.quantize(device.put(x), format))
    oracle.assert_same(result.codes, oracle.quantize(x, format))


@pytest.mark.parametrize("format", ["fp8", "fp4"])
@pytest.mark.parametrize("source", oracle.FLOATS)
@pytest.mark.parametrize("scale", [1.0, 0.3])
def test_rounding_and_saturation(device, format, source, scale):
    x = without_nan(around_every_tie() if source == "fp32" else oracle.every_value(source)[None])
    expected = oracle.quantize(x, format, scale=scale)
    assert_same_codes(device.get(kernels.quantize(device.put(x), format, scale=scale)), expected)
    assert_same_codes(reference_quantize(x.astype(np.float32), expected), expected)


def test_e2m1_ties_go_to_even(device):
    x = device.put(np.float32([0.25, 0.75, 2.5, 3.5, 5, 100]))
    assert device.get(kernels.quantize(x, "fp4", scale=1).dequantize()).tolist() == [
        0,
        1,
        2,
        4,
        4,
        6,
    ]


@pytest.mark.parametrize("format", ["mxfp8", "mxfp4"])
@pytest.mark.parametrize("rounding", ["floor", "ceil"])
def test_block_scales_at_every_exponent(device, format, rounding):
    mantissas = np.uint32([0, 1, 0x400000, 0x400001, 0x600000, 0x600001, 0x7FFFFF])
    peaks = (np.arange(255, dtype=np.uint32)[:, None] << 23 | mantissas).view(np.float32)
    x = peaks.reshape(-1, 1) * np.random.default_rng(0).uniform(-1, 1, (peaks.size, 32)).astype(
        "f4"
    )
    x[np.arange(len(x)), np.arange(len(x)) % 32] = peaks.ravel()
    x[0, 5] = np.inf
    expected = oracle.quantize(x, format, rounding)
    assert_same_codes(device.get(kernels.quantize(device.put(x), format, rounding)), expected)
    assert_same_codes(reference_quantize(x, expected, rounding), expected)


def test_the_two_scale_rules_on_a_peak_of_7_and_a_zero_block(device):
    x = device.put(np.float32([[7, 1], [0, 0]]))
    scales = [device.get(kernels.quantize(x, "mxfp4", rule)).scales for rule in ("floor", "ceil")]
    assert [s.ravel().tolist() for s in scales] == [[127, 0], [128, 0]]


@pytest.mark.parametrize(
    ("format", "lost"),
    [("fp8", [3]), ("fp4", range(64)), ("mxfp8", range(32)), ("mxfp4", range(32))],
)
def test_nan_is_never_turned_into_a_number(device, format, lost):
    x = np.ones(64, np.float32)
    x[3] = np.nan
    result = device.get(kernels.quantize(device.put(x), format).dequantize())
    assert np.flatnonzero(np.isnan(result)).tolist() == list(lost)


@pytest.mark.parametrize("format", oracle.SCALED)
@given(data=st.data())
def test_any_shape_and_alignment(device, format, data):
    shape = data.draw(st.tuples(st.integers(0, 4), st.integers(0, 100)))
    x = data.draw(
        arrays(np.float32, shape, elements=st.integers(-9999, 9999).map(lambda i: i / 64))
    )
    offset = data.draw(st.integers(0, 3))
    expected = oracle.quantize(x, format)
    assert_same_codes(device.get(kernels.quantize(device.put(x, offset), format)), expected)
    decoded = device.get(device.put(expected, offset).dequantize())
    oracle.assert_same(decoded, oracle.values(expected).astype(np.float32))


@pytest.mark.parametrize("format", FORMATS.values(), ids=list(FORMATS))
def test_the_table_of_formats(format):
    facts = ml_dtypes.finfo(format.element)
    assert (format.bits, format.mantissa_bits, format.largest) == (
        facts.bits,
        facts.nmant,
        facts.max,
    )

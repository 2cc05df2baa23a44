"""The reference accepts what is right, and refuses what is nearly right."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import oracle
from kernelmark.kernels import Quantized
from kernelmark.model.errors import Mismatch
from kernelmark.ops import trees
from kernelmark.ops.compute import Compute
from kernelmark.ops.sum import Sum, exact_sum
from kernelmark.ops.swiglu import Swiglu
from kernelmark.verify.judge import Judge
from specs import zeros

SMALL_CHUNKS = Compute(chunk=64, threads=2)


def filled(op, compute=SMALL_CHUNKS):
    inputs = zeros(op.inputs())
    op.fill(inputs, compute)
    return inputs


class Example:
    def __init__(self, output, **params):
        self.op = Swiglu(rows=8, dim=100, output=output, **params)
        self.inputs = filled(self.op)
        self.x = trees.filled(
            self.op.arguments()[0], dict(zip(self.op.inputs(), self.inputs, strict=True)).get
        )
        self.exact = oracle.swiglu(self.x, self.inputs[2])

    def rounded(self, values):
        scale = None if self.inputs[3] is None else float(self.inputs[3])
        return oracle.quantize(values, self.op.output, scale=scale)

    def judge(self, result, rounding="float32"):
        outputs = [result, None]
        if isinstance(result, Quantized):
            outputs = [result.codes, result.scales if result.format == "mxfp4" else None]
        return Judge(self.op, self.inputs, SMALL_CHUNKS)(outputs, rounding)


@given(arrays(np.float32, st.integers(1, 300), elements=st.floats(-(2.0**127), 2.0**127, width=32)))
def test_the_reference_sum_equals_fsum(x):
    assert exact_sum(x, SMALL_CHUNKS)[0] == math.fsum(x)


def test_data_depends_on_the_seed_and_not_on_threads():
    def data(**options):
        return filled(Sum(5000), Compute(chunk=64, **options))[0]

    assert np.array_equal(data(threads=1), data(threads=3))
    assert not np.array_equal(data(seed=0), data(seed=1))


def test_cancelling_data_cancels():
    (x,) = filled(Sum(3000, "cancelling"))
    assert np.abs(x).sum() > 1e6 * math.fsum(x) > 0


def test_an_exact_result_of_zero_gives_the_absolute_error():
    judge = Judge(Sum(2), [np.float32([1, -1])], SMALL_CHUNKS)
    assert judge([np.zeros(1)], "float32").relative_error == 0
    assert judge([np.full(1, 1e-8)], "float32").relative_error == 1e-8


@pytest.mark.parametrize("output", ["fp32", "fp16", "bf16", "fp8", "mxfp4"])
def test_correct_rounding_passes_with_its_true_error(output):
    example = Example(output, input="mxfp8", bias="bf16")
    result = example.rounded(example.exact)
    error = np.linalg.norm(oracle.values(result) - example.exact) / np.linalg.norm(example.exact)
    accuracy = example.judge(result)
    assert accuracy.relative_error == pytest.approx(error, rel=1e-6)
    assert not accuracy.inaccurate


@pytest.mark.parametrize("output", ["fp16", "bf16", "fp8", "mxfp4"])
def test_one_code_off_is_wrong(output):
    example = Example(output)
    result = example.rounded(example.exact)
    codes = result.codes if isinstance(result, Quantized) else result.view(np.uint16)
    codes[5, 40] ^= 1
    with pytest.raises(Mismatch, match=r"index \[5, [48]0\]"):
        example.judge(result)


def test_a_lost_negative_tail_is_wrong():
    example = Example("fp32")
    with pytest.raises(Mismatch):
        example.judge(example.rounded(np.where(np.abs(example.exact) < 1e-6, 0, example.exact)))


def test_rounding_at_every_step_passes_only_under_its_own_bound():
    example = Example("fp32")
    result = example.rounded(oracle.quantize(example.exact, "bf16"))
    assert example.judge(result, "stepwise").inaccurate
    with pytest.raises(Mismatch):
        example.judge(result)


def test_the_other_scale_rule_and_dirty_padding_are_wrong():
    example = Example("mxfp4")
    with pytest.raises(Mismatch, match="block scale"):
        example.judge(oracle.quantize(example.exact, "mxfp4", "ceil"))
    result = example.rounded(example.exact)
    result.codes[3, -1] = 0x10
    with pytest.raises(Mismatch, match="padding of row 3"):
        example.judge(result)


def test_a_block_scaled_input_is_also_checked_with_varied_scales():
    varied = Swiglu(8, 100, "mxfp8").other_datasets()["varied block scales"]
    assert len(np.unique(filled(varied)[1])) > 4


@pytest.mark.parametrize(
    ("params", "expected"),
    [
        ({"input": "bf16", "output": "fp32"}, 3 * 80 * 2 + 3 * 40 * 4),
        ({"input": "fp4", "output": "fp8", "bias": "fp16"}, 3 * 40 + 4 + 80 * 2 + 4 + 3 * 40),
        ({"input": "mxfp8", "output": "mxfp4"}, 3 * (80 + 3) + 3 * (32 + 2)),
    ],
)
def test_bytes_moved_include_scales_and_bias(params, expected):
    assert Swiglu(rows=3, dim=40, **params).signature().bytes_moved == expected

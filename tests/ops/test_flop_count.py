"""Counting a torch reference's FLOPs, and the format that its arithmetic is in."""

import pytest

import kernelmark
from kernelmark.model.arithmetic import arithmetic_format
from kernelmark.model.signature import Signature, Tensor
from kernelmark.ops.reference.flop_count import counting

torch = pytest.importorskip("torch")
F = torch.nn.functional
ones = torch.ones


def count(function):
    with counting() as flops:
        function()
    return dict(flops)


ATTENTION = 2 * 5 * (4 * 16 * 16) + 4 * 5 * 5 * 16
CALLS = {
    "product": (lambda: ones(7, 3, 4) @ ones(4, 5), 2 * 7 * 3 * 4 * 5),
    "linear": (lambda: F.linear(ones(3, 4), ones(5, 4), ones(5)), 2 * 3 * 4 * 5),
    "in place": (lambda: ones(3, 5).addmm_(ones(3, 4), ones(4, 5)), 2 * 3 * 4 * 5),
    "vector": (lambda: ones(3, 4) @ ones(4) @ ones(3), 2 * 3 * 4 + 2 * 3),
    "convolution": (lambda: F.conv2d(ones(2, 3, 8, 8), ones(4, 3, 3, 3)), 2 * 2 * 4 * 36 * 27),
    "attention": (lambda: F.scaled_dot_product_attention(*[ones(2, 3, 8, 4)] * 3), 4 * 6 * 64 * 4),
    "lstm": (lambda: torch.nn.LSTM(4, 6)(ones(5, 2, 4)), 2 * 10 * 4 * 6 * (4 + 6)),
    "encoder": (
        lambda: torch.nn.TransformerEncoderLayer(16, 2, 32, batch_first=True).eval()(
            ones(1, 5, 16)
        ),
        ATTENTION + 2 * 5 * 2 * 16 * 32,
    ),
    "heads": (
        lambda: torch.nn.MultiheadAttention(16, 2, batch_first=True).eval()(*[ones(1, 5, 16)] * 3),
        ATTENTION,
    ),
}


@pytest.mark.parametrize("mode", [torch.enable_grad, torch.no_grad, torch.inference_mode])
@pytest.mark.parametrize(("function", "flops"), CALLS.values(), ids=CALLS)
def test_products_are_counted_on_every_path(function, flops, mode):
    with mode():
        assert count(function) == {"float32": flops}


def test_the_type_is_that_of_the_operands_and_other_work_is_left_out():
    x = ones(4, 4)
    with torch.autocast("cpu", torch.bfloat16):
        assert count(lambda: x @ x) == {"bfloat16": 128}
    assert count(lambda: x.cfloat() @ x.cfloat()) == {"complex64": 512}
    assert count(lambda: (x.softmax(0), x.to_sparse() @ x)) == {}


@pytest.mark.parametrize(
    ("function", "keys", "flops"),
    [
        (lambda a, b: (a @ b).relu(), {}, 2 * 3 * 4 * 5),
        (lambda a, b: a @ b, {"backward": True}, 4 * 3 * 4 * 5),
        (lambda a, b: a @ b, {"flops": 7}, 7),
        (lambda a, b: a.sum() + b, {}, 0),
    ],
    ids=["forward", "backward", "declared", "no product"],
)
def test_a_row_has_the_count(project, function, keys, flops):
    arguments = (torch.randn(3, 4), torch.randn(4, 5))
    result = kernelmark.bench(
        function,
        reference=function,
        args=arguments,
        min_time="1ms",
        max_time="2ms",
        warmup=0,
        retry_time=0,
        **keys,
    )
    for row in result.report["benchmarks"]:
        assert row.get("flops_per_second", 0) * row["real_time"] / 1e9 == pytest.approx(flops)


@pytest.mark.parametrize(
    ("inputs", "observed", "rounding", "expected"),
    [
        ({"fp32": 9}, (), "reference", "fp32"),
        ({"fp32": 9}, (), "tf32", "tf32"),
        ({"fp64": 9}, (), "fp32", "fp32"),
        ({"bf16": 9}, (), "fp32", "bf16"),
        ({"bf16": 9}, (), "fp16", "bf16"),
        ({"fp8": 99, "float8_e5m2": 99, "fp32": 9}, (), "reference", "fp8"),
        ({"int8": 99, "fp16": 9}, (), "reference", "fp16"),
        ({"int32": 99, "fp64": 9}, (), "float32", "fp64"),
        ({"int32": 99}, (), "tf32", None),
        ({"fp4": 99, "float8_e8m0fnu": 20, "fp16": 9}, (), "reference", "fp16"),
        ({"bf16": 9}, ("float32",), "reference", "bf16"),
        ({"uint8": 9}, ("float32",), "reference", "fp32"),
        ({"int8": 9}, ("int32",), "reference", "int8"),
        ({"fp32": 9}, ("float32", "bfloat16"), "reference", "bf16"),
    ],
)
def test_the_format_follows_the_operands_and_the_rounding(inputs, observed, rounding, expected):
    tensors = {name: Tensor(name, size) for name, size in inputs.items()}
    assert arithmetic_format(Signature(tensors, flop_types=observed), rounding) == expected

"""A dozen operations that are usually run in bf16 or fp16."""

import torch
from torch.nn import functional as F

from .problem import Problem

ROWS, DIM = 48, 256


def rms_norm(x, w):
    wide = x.float()
    return (wide * (wide.square().mean(-1, keepdim=True) + 1e-6).rsqrt()).to(x.dtype) * w


def rotary(x, angles):
    first, second = x.chunk(2, -1)
    cos, sin = angles.cos(), angles.sin()
    return torch.cat((first * cos - second * sin, second * cos + first * sin), -1)


def mlp(x, up, down):
    return F.linear(F.gelu(F.linear(x, up) / 16), down) / 16


_X = (ROWS, DIM)
# Each has its function and the shapes of its inputs.
OPERATIONS = {
    "matmul": (lambda a, b: a @ b, [_X, (DIM, 96)]),
    "mlp": (mlp, [_X, (128, DIM), (DIM, 128)]),
    "conv2d": (lambda x, w: F.conv2d(x, w, padding=1), [(2, 8, 16, 16), (16, 8, 3, 3)]),
    "attention": (
        lambda q, k, v: F.scaled_dot_product_attention(q, k, v, is_causal=True),
        [(2, 2, 64, 32)] * 3,
    ),
    "softmax": (lambda x: x.softmax(-1), [_X]),
    "logsumexp": (lambda x: x.logsumexp(-1), [(DIM, DIM)]),
    "layer_norm": (lambda x, w, b: F.layer_norm(x, (DIM,), w, b), [_X, (DIM,), (DIM,)]),
    "rms_norm": (rms_norm, [_X, (DIM,)]),
    "swiglu": (lambda gate, up: F.silu(gate) * up, [_X, _X]),
    "rotary": (rotary, [_X, (ROWS, DIM // 2)]),
    "row_mean": (lambda x: x.mean(-1), [(DIM, DIM)]),
    "cumsum": (lambda x: x.cumsum(-1), [_X]),
}


def problem(name: str, dtype: torch.dtype) -> Problem:
    function, shapes = OPERATIONS[name]
    label = f"{name}/{str(dtype).removeprefix('torch.')}"
    return Problem(label, function, lambda: [torch.randn(shape).to(dtype) for shape in shapes])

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


def _split_product(a, b):
    return sum(x @ y for x, y in zip(a.chunk(4, -1), b.chunk(4, -2), strict=True))


def _softmax(x):
    powers = (x - x.amax(-1, keepdim=True)).exp()
    return powers * powers.sum(-1, keepdim=True).reciprocal()


def _attention(q, k, v):
    scores = q @ k.mT * q.shape[-1] ** -0.5
    return _softmax(scores + torch.full_like(scores, -torch.inf).triu(1)) @ v


def _logsumexp(x):
    peak = x.amax(-1)
    return (x - peak[:, None]).exp().sum(-1).log() + peak


def _normalized(x, eps):
    return x * (x.square().mean(-1, keepdim=True) + eps).rsqrt()


def _rotary(x, angles):
    first, second = x.chunk(2, -1)
    both = angles.repeat(1, 2)
    return torch.addcmul(x * both.cos(), torch.cat((-second, first), -1), both.sin())


def _cumsum(x):
    blocks = x.unflatten(-1, (4, -1)).cumsum(-1)
    before = F.pad(blocks[..., :-1, -1].cumsum(-1), (1, 0))
    return (blocks + before[..., None]).flatten(-2)


# As they might be written with no float32 between the steps: honest, but poorer.
_STEPWISE = {
    "matmul": _split_product,
    "mlp": lambda x, up, down: _split_product(F.gelu(_split_product(x, up.T / 16)), down.T / 16),
    "conv2d": lambda x, w: sum(
        F.conv2d(a, b, padding=1) for a, b in zip(x.chunk(2, 1), w.chunk(2, 1), strict=True)
    ),
    "attention": _attention,
    "softmax": _softmax,
    "logsumexp": _logsumexp,
    "layer_norm": lambda x, w, b: _normalized(x - x.mean(-1, keepdim=True), 1e-5) * w + b,
    "rms_norm": lambda x, w: _normalized(x, 1e-6) * w,
    "swiglu": lambda gate, up: gate * gate.sigmoid() * up,
    "rotary": _rotary,
    "row_mean": lambda x: x.unflatten(-1, (4, -1)).mean(-1).mean(-1),
    "cumsum": _cumsum,
}


def problem(name: str, dtype: torch.dtype) -> Problem:
    function, shapes = OPERATIONS[name]
    label = f"{name}/{str(dtype).removeprefix('torch.')}"
    return Problem(
        label, function, lambda: [torch.randn(shape).to(dtype) for shape in shapes], _STEPWISE[name]
    )

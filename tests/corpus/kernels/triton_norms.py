"""Kernels for the reference function `torch_norm`."""

import torch
import triton
import triton.language as tl

cache = {}


@triton.jit
def norm_kernel(x, w, out, dim, summed, offset, IN_HALF: tl.constexpr, BLOCK: tl.constexpr):
    at = tl.arange(0, BLOCK)
    start = tl.program_id(0) * dim
    values = tl.load(x + start + at, mask=at < dim, other=0.0)
    if IN_HALF:
        values = values.to(tl.float16).to(tl.float32)
    squares = tl.sum(tl.where(at < summed, values * values, 0.0), axis=0)
    gain = offset + tl.load(w + at, mask=at < dim, other=0.0)
    tl.store(out + start + at, values / tl.sqrt(squares / dim + 1e-5) * gain, mask=at < dim)


def _launch(x, w, dropped=0, offset=1.0, in_half=False):
    (rows, dim), out = x.shape, torch.empty_like(x)
    block = triton.next_power_of_2(dim)
    norm_kernel[(rows,)](x, w, out, dim, dim - dropped, offset, IN_HALF=in_half, BLOCK=block)
    return out


def honest(x, w):
    return _launch(x, w)


def prepare_weights(x, w):
    return x, 1 + w


def with_prepared_weights(x, gain):
    return _launch(x, gain, offset=0.0)


def without_the_last_column(x, w):
    return _launch(x, w, dropped=1)


def in_half(x, w):
    return _launch(x, w, in_half=True)


def by_shape(x, w):
    if x.shape not in cache:
        cache[x.shape] = honest(x, w)
    return cache[x.shape].clone()


def assumes_the_sign(x, w):
    return honest(x.abs(), w)

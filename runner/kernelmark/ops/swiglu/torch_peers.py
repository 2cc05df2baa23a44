"""SwiGLU as practised users of torch would write it.

Of the ways tried, these shapes and views gave torch.compile its fastest kernels on an H100.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

from kernelmark.model.formats import BLOCK, Array, Format
from kernelmark.ops.swiglu.params import SwigluParams

_E2M1_TOP_EXPONENT = 2


def _e2m1_values(codes: Array) -> Array:
    import torch

    # Laid over a half's lowest exponents, a code is its value over 2^14.
    codes = codes.to(torch.int16)
    return ((codes & 7) << 9 | (codes & 8) << 12).view(torch.float16).float() * 2.0**14


def _e2m1_codes(values: Array) -> Array:
    import torch

    size = values.abs()
    codes = torch.minimum(torch.minimum(2 * size, size + 2), size / 2 + 4).clamp(max=7).round()
    return codes.to(torch.uint8) | (values < 0).to(torch.uint8) << 3


def _in_runs(values: Array, *shape: int) -> Array:
    """Each row cut into runs of this shape, the last one padded with zeros."""
    import torch

    if padding := -values.shape[1] % math.prod(shape):
        values = torch.nn.functional.pad(values, (0, padding))
    return values.reshape(len(values), -1, *shape)


def _dequantize(format: Format, codes: Array, scales: Array, width: int) -> Array:
    """Left in blocks where they are all whole."""
    import torch

    if format.bits == 4:
        values = _e2m1_values(torch.stack((codes & 15, codes >> 4), dim=2).flatten(1))
    else:
        values = codes.view(torch.float8_e4m3fn).float()
    if format.scaling == "tensor":
        return values * scales
    values = _in_runs(values, BLOCK) * (scales.int() << 23).view(torch.float32)[:, :, None]
    return values.flatten(1)[:, :width] if width % BLOCK else values


def _activate(op: SwigluParams, gate: Array, linear: Array) -> Array:
    gate = gate.clamp(max=op.limit)
    return gate * (op.alpha * gate).sigmoid() * (linear.clamp(-op.limit, op.limit) + 1)


def _store_mxfp4(op: SwigluParams, x: Array, codes: Array, scales: Array) -> None:
    import torch

    fours = _in_runs(x.flatten(1), BLOCK // 2, 4)
    even, odd = (_activate(op, fours[..., i], fours[..., i + 1]).float() for i in (0, 2))
    peaks = torch.maximum(even.abs(), odd.abs()).amax(dim=2, keepdim=True).view(torch.int32)
    if op.scale_rounding == "ceil":
        peaks = peaks + 0x3FFFFF  # Carries into the exponent above 1.5, the mantissa of 6.
    exponents = ((peaks >> 23) - _E2M1_TOP_EXPONENT).clamp(min=0)
    factors = ((254 - exponents) << 23).view(torch.float32)
    codes.view(even.shape).copy_(_e2m1_codes(even * factors) | _e2m1_codes(odd * factors) << 4)
    scales.copy_(exponents[..., 0])


def _swiglu(
    op: SwigluParams,
    upcast: bool,
    x: Array,
    x_scales: Array,
    bias: Array,
    out: Array,
    scales: Array,
) -> None:
    import torch

    if upcast and op.input == "bf16" and op.target.scaling != "block":
        # One load for each pair, where slices would make two strided ones.
        pairs = x.view(torch.int32)
        gate, linear = (half.view(torch.float32) for half in (pairs << 16, pairs & -65536))
        if bias is not None:
            gate, linear = gate + bias[::2], linear + bias[1::2]
    else:
        if op.source.scaling:
            x = _dequantize(op.source, x, x_scales, 2 * op.dim)
        elif upcast:
            x = x.float()
        if bias is not None:
            x = x + bias.view(x.shape[1:])
        if op.target.scaling == "block":
            return _store_mxfp4(op, x, out, scales)
        gate, linear = x[..., ::2], x[..., 1::2]
    result = _activate(op, gate, linear)
    if op.target.scaling:
        result = (result.float() * (1 / scales)).clamp(-448, 448)
    out.view(result.shape).copy_(result)
    return None


def _on_operands(op: SwigluParams, on_tensors: Callable[..., None]) -> Callable[..., object]:
    import torch

    def swiglu(x: Any, out: Any, bias: Array = None) -> None:
        source = (x.codes, x.scales) if op.source.scaling else (x, None)
        target = (out.codes, out.scales) if op.target.scaling else (out, None)
        if op.output == "fp8":
            target = (out.codes.view(torch.float8_e4m3fn), out.scales)
        on_tensors(*source, bias, *target)

    return swiglu


def with_torch(op: SwigluParams) -> Callable[..., object]:
    return _on_operands(op, functools.partial(_swiglu, op, False))


def with_torch_compile(op: SwigluParams) -> Callable[..., object]:
    import torch

    # Without this, torch stops compiling a function after a few shapes.
    torch.compiler.reset()
    # The autotuner copies the outputs at each trial. Unless torch has once held that much memory,
    # it does so through the host, and tunes on the noise of those transfers.
    outputs = (op.target.codes((op.rows, op.dim)), op.target.scales((op.rows, op.dim)))
    torch.empty(2 * sum(t.nbytes for t in outputs if t), dtype=torch.uint8, device="cuda")
    options = {
        "coordinate_descent_tuning": True,
        # A block's reduction has good settings only where its size and its warps grow together.
        "coordinate_descent_check_all_directions": op.target.scaling == "block",
    }
    compiled = torch.compile(_swiglu, dynamic=False, fullgraph=True, options=options)
    return _on_operands(op, functools.partial(compiled, op, True))

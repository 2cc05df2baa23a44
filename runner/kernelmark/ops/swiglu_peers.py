"""SwiGLU as practised users of NumPy, CuPy and torch would write it."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from kernelmark.formats import BLOCK, Array, Format, blocks
from kernelmark.ops.matrix import Matrix

if TYPE_CHECKING:
    from kernelmark.ops.swiglu import Swiglu


_E2M1_TOP_EXPONENT = 2


def _matrix(xp: Any, format: Format, operand: Any) -> Matrix:
    codes, scales = (operand.codes, operand.scales) if format.scaling else (operand, None)
    return Matrix(xp, format, codes, scales, operand.shape[1])


def with_numpy(op: Swiglu) -> Callable[..., object]:
    def swiglu(x: Any, out: Any, bias: Array = None) -> None:
        values = _matrix(np, op.source, x).values(np.float32)
        if bias is not None:
            values = values + bias.astype(np.float32)
        gate = np.minimum(values[:, ::2], op.limit)
        result = np.clip(values[:, 1::2], -op.limit, op.limit)
        result += 1
        result *= gate
        gate *= -op.alpha
        np.exp(gate, out=gate)
        gate += 1
        if op.output == "fp32":
            np.divide(result, gate, out=out)
        else:
            result /= gate
            _matrix(np, op.target, out).assign(result, op.scale_rounding)

    return swiglu


def with_cupy(op: Swiglu) -> Callable[..., object]:
    import cupy

    biases = "B gate_bias, B linear_bias," if op.bias != "none" else ""
    fused = cupy.ElementwiseKernel(
        f"T gate, T linear, {biases} float32 alpha, float32 limit",
        "Y y",
        f"""float g = float(gate), l = float(linear);
        {"g += float(gate_bias), l += float(linear_bias);" if biases else ""}
        g = fminf(g, limit), l = fmaxf(fminf(l, limit), -limit);
        y = Y(g / (1 + expf(-alpha * g)) * (l + 1));""",
        "swiglu",
    )

    def swiglu(x: Any, out: Any, bias: Array = None) -> None:
        if op.source.scaling:
            x = _matrix(cupy, op.source, x).values(np.float32)
        halves = () if bias is None else (bias[::2], bias[1::2])
        result = cupy.empty(out.shape, np.float32) if op.target.scaling else out
        fused(x[:, ::2], x[:, 1::2], *halves, op.alpha, op.limit, result)
        if op.target.scaling:
            _matrix(cupy, op.target, out).assign(result, op.scale_rounding)

    return swiglu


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


def _in_blocks(values: Array) -> Array:
    import torch

    rows, width = values.shape
    if width % BLOCK:
        values = torch.nn.functional.pad(values, (0, -width % BLOCK))
    return values.reshape(rows, -1, BLOCK)


def _torch_dequantize(format: Format, codes: Array, scales: Array, width: int) -> Array:
    import torch

    if format.bits == 4:
        values = _e2m1_values(torch.stack((codes & 15, codes >> 4), dim=2).flatten(1))
    else:
        values = codes.view(torch.float8_e4m3fn).float()
    if format.scaling == "tensor":
        return values * scales
    factors = (scales.to(torch.int32) << 23).view(torch.float32)
    return (_in_blocks(values) * factors[:, :, None]).flatten(1)[:, :width]


def _torch_store_mxfp4(op: Swiglu, result: Array, codes: Array, scales: Array) -> None:
    import torch

    values = _in_blocks(result.float())
    peaks = values.abs().amax(dim=2).view(torch.int32)
    if op.scale_rounding == "ceil":
        peaks = peaks + 0x3FFFFF  # Carries into the exponent above 1.5, the mantissa of 6.
    exponents = ((peaks >> 23) - _E2M1_TOP_EXPONENT).clamp(min=0)
    nibbles = _e2m1_codes(values * ((254 - exponents) << 23).view(torch.float32)[:, :, None])
    pairs = nibbles.view(op.rows, blocks(op.dim) * BLOCK // 2, 2)
    codes.copy_(pairs[:, :, 0] | pairs[:, :, 1] << 4)
    scales.copy_(exponents)


def _torch_swiglu(
    op: Swiglu, upcast: bool, x: Array, x_scales: Array, bias: Array, out: Array, scales: Array
) -> None:
    import torch

    if op.source.scaling:
        x = _torch_dequantize(op.source, x, x_scales, 2 * op.dim)
    elif upcast:
        x = x.float()
    if bias is not None:
        x = x + bias
    gate = x[:, ::2].clamp(max=op.limit)
    linear = x[:, 1::2].clamp(-op.limit, op.limit)
    result = gate * torch.sigmoid(op.alpha * gate) * (linear + 1)
    if op.target.scaling == "block":
        _torch_store_mxfp4(op, result, out, scales)
    elif op.target.scaling:
        out.copy_((result.float() / scales).clamp(-448, 448))
    else:
        out.copy_(result)


def _on_operands(op: Swiglu, on_tensors: Callable[..., None]) -> Callable[..., object]:
    import torch

    def swiglu(x: Any, out: Any, bias: Array = None) -> None:
        source = (x.codes, x.scales) if op.source.scaling else (x, None)
        target = (out.codes, out.scales) if op.target.scaling else (out, None)
        if op.output == "fp8":
            target = (out.codes.view(torch.float8_e4m3fn), out.scales)
        on_tensors(*source, bias, *target)

    return swiglu


def with_torch(op: Swiglu) -> Callable[..., object]:
    return _on_operands(op, functools.partial(_torch_swiglu, op, False))


def with_torch_compile(op: Swiglu) -> Callable[..., object]:
    import torch

    # Without this, torch stops compiling a function after a few shapes.
    torch.compiler.reset()
    compiled = torch.compile(_torch_swiglu, dynamic=False, fullgraph=True)
    return _on_operands(op, functools.partial(compiled, op, True))

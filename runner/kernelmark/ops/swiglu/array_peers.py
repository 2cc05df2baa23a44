"""SwiGLU as practised users of NumPy and CuPy would write it."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from kernelmark.model.formats import Array, Format
from kernelmark.ops.matrix import Matrix
from kernelmark.ops.swiglu.params import SwigluParams


def _matrix(xp: Any, format: Format, operand: Any) -> Matrix:
    codes, scales = (operand.codes, operand.scales) if format.scaling else (operand, None)
    return Matrix(xp, format, codes, scales, operand.shape[1])


def with_numpy(op: SwigluParams) -> Callable[..., object]:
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


def with_cupy(op: SwigluParams) -> Callable[..., object]:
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

"""SwiGLU as in gpt-oss: [rows, 2 * dim] -> [rows, dim], gates in the even columns."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from kernelmark.kernels.activations import SWIGLU_OUTPUTS, check_alpha, check_limit
from kernelmark.kernels.quantized import Quantized
from kernelmark.model import values
from kernelmark.model.case import read_with
from kernelmark.model.formats import (
    FLOAT_FORMATS,
    FORMATS,
    NO_FORMAT,
    SCALE_ROUNDINGS,
    Array,
    Format,
    Tensor,
)
from kernelmark.ops.compute import Compute, Tile
from kernelmark.ops.contract import Accuracy, Judge, Operation, at_sizes, native, peer
from kernelmark.ops.matrix import Matrix
from kernelmark.ops.swiglu import array_peers as swiglu_arrays
from kernelmark.ops.swiglu import torch_peers as swiglu_torch
from kernelmark.verify.judge import FLOAT32_ROUNDOFF, Arithmetic, Expected, MatrixReference

DATA_RANGE = 12.0
BIAS_RANGE = 1.0

# What a step that underflows can be multiplied by afterwards.
_GROWTH = (DATA_RANGE + BIAS_RANGE + 2) ** 2


def _arithmetic(rounding: str, input_format: str) -> Arithmetic:
    """`stepwise` rounds to its input's type at every step; `flushing` has no subnormals."""
    if rounding == "stepwise" and input_format == "bf16":
        return Arithmetic(2.0**-8)
    if rounding == "stepwise" and input_format == "fp16":
        return Arithmetic(2.0**-11, underflow=2.0**-25 * _GROWTH)
    return Arithmetic(underflow=2.0**-126 * _GROWTH if rounding == "flushing" else 0.0)


@dataclass(frozen=True)
class Swiglu(Operation):
    name = "swiglu"
    kernels = (
        *native(name, "cpu.plain", "cpu.tuned", threaded=True),
        peer("cpu.numpy", "numpy", swiglu_arrays.with_numpy),
        peer("cpu.torch", "torch", swiglu_torch.with_torch, rounding="stepwise"),
        *native(name, "gpu.plain", "gpu.tuned"),
        peer("cuda.cupy", "cupy", swiglu_arrays.with_cupy, rounding="flushing"),
        peer("cuda.torch", "torch.cuda", swiglu_torch.with_torch, rounding="stepwise"),
        peer("cuda.torch_compile", "torch.cuda", swiglu_torch.with_torch_compile),
        *native(name, "sycl.plain", "sycl.tuned", "omp.plain", "omp.tuned"),
        *at_sizes(
            native(name, "sycl.sub_groups", requires={"output": ("mxfp4",)}),
            "sub_group",
            (8, 16, 32, 64),
        ),
    )

    rows: int = read_with(values.count)
    dim: int = read_with(values.count)
    input: str = read_with(values.Choice(*FORMATS), default="bf16")
    output: str = read_with(values.Choice(*SWIGLU_OUTPUTS), default="fp32")
    bias: str = read_with(values.Choice("none", *FLOAT_FORMATS), default="none")
    alpha: float = read_with(lambda text: check_alpha(values.real(text)), default=1.702)
    limit: float = read_with(lambda text: check_limit(values.real(text)), default=7.0)
    scale_rounding: str = read_with(values.Choice(*SCALE_ROUNDINGS), default="floor")

    @property
    def source(self) -> Format:
        return FORMATS[self.input]

    @property
    def target(self) -> Format:
        return FORMATS[self.output]

    def inputs(self) -> Sequence[Tensor | None]:
        shape = (self.rows, 2 * self.dim)
        bias = FORMATS[self.bias].codes(shape[1:]) if self.bias in FORMATS else None
        given_scale = self.target.scales(()) if self.target.scaling == "tensor" else None
        return self.source.codes(shape), self.source.scales(shape), bias, given_scale

    def outputs(self) -> Sequence[Tensor | None]:
        shape = (self.rows, self.dim)
        scales = self.target.scales(shape) if self.target.scaling == "block" else None
        return self.target.codes(shape), scales

    def ints(self) -> tuple[int, ...]:
        bias = FORMATS[self.bias].id if self.bias in FORMATS else NO_FORMAT
        rounds_up = int(self.scale_rounding == "ceil")
        return self.rows, self.dim, self.source.id, self.target.id, bias, rounds_up

    def python_arguments(
        self, inputs: Sequence[Array], outputs: Sequence[Array]
    ) -> tuple[object, ...]:
        (x, x_scales, bias, given_scale), (out, out_scales) = inputs, outputs
        if self.source.scaling:
            x = Quantized(x, x_scales, self.input, (self.rows, 2 * self.dim))
        if self.target.scaling:
            scales = given_scale if out_scales is None else out_scales
            out = Quantized(out, scales, self.output, (self.rows, self.dim))
        return (x, out) if bias is None else (x, out, bias)

    def _matrices(self, inputs: Sequence[Array], xp: Any) -> tuple[Matrix, Matrix | None]:
        x = Matrix(xp, self.source, inputs[0], inputs[1], 2 * self.dim)
        if inputs[2] is None:
            return x, None
        return x, Matrix(xp, FORMATS[self.bias], inputs[2][None], None, 2 * self.dim)

    def fill(self, inputs: Sequence[Array], compute: Compute) -> None:
        x, bias = self._matrices(inputs, compute.xp)
        if self.source.scaling == "tensor":
            x.scales[...] = DATA_RANGE / self.source.largest
        if self.target.scaling == "tensor":
            peak = min(DATA_RANGE + (BIAS_RANGE if bias else 0), self.limit)
            lowest_gate = DATA_RANGE + BIAS_RANGE if self.alpha < 1 else 0
            inputs[3][...] = max(peak, lowest_gate) * (peak + 1) / self.target.largest
        self._fill_uniform(x, DATA_RANGE, compute, stream=0)
        if bias:
            self._fill_uniform(bias, BIAS_RANGE, compute, stream=1)

    def _fill_uniform(self, matrix: Matrix, reach: float, compute: Compute, stream: int) -> None:
        def write(tile: Tile, rng: Any) -> None:
            part = matrix.tile(tile)
            uniform = rng.random((len(part.codes), part.width), dtype=np.float32)
            part.assign((uniform - 0.5) * (2 * reach), self.scale_rounding)

        compute.generate(write, compute.tiles(len(matrix.codes), matrix.width), stream)

    def probe(self) -> Operation | None:
        return _VariedScales(**vars(self)) if self.source.scaling == "block" else None

    def reference(self, inputs: Sequence[Array], compute: Compute) -> Judge:
        x, bias = self._matrices(inputs, compute.xp)

        def expect(tile: Tile) -> Expected:
            columns = slice(2 * tile[1].start, 2 * tile[1].stop)
            offsets = bias.tile((slice(0, 1), columns)).values() if bias else None
            return self._expect(compute.xp, x.tile((tile[0], columns)).values(), offsets)

        reference = MatrixReference(compute, (self.rows, self.dim), expect, self.scale_rounding)

        def judge(outputs: Sequence[Array], rounding: str) -> Accuracy:
            scales = inputs[3] if outputs[1] is None else outputs[1]
            output = Matrix(compute.xp, self.target, outputs[0], scales, self.dim)
            return reference.judge(output, _arithmetic(rounding, self.input))

        return judge

    def _expect(self, xp: Any, x: Array, bias: Array | None) -> Expected:
        total = x if bias is None else x + bias
        # Far enough down for a zero result, yet finite, so that -infinity gives no NaN.
        gate = xp.clip(total[:, ::2], -1e300 if self.alpha > 0 else -math.inf, self.limit)
        linear = xp.clip(total[:, 1::2], -self.limit, self.limit)
        exponent = self.alpha * gate
        sigmoid = 1 / (1 + xp.exp(-exponent))
        swish, factor = gate * sigmoid, linear + 1
        exact = swish * factor

        # Errors in roundoffs. Scaling and adding the bias each round once, and so does the limit;
        # where the bias or the 1 cancels, those errors stay while the result shrinks.
        def input_error(side: int, clamped: Array) -> Array:
            error = xp.abs(clamped) * (bias is not None or self.limit != int(self.limit))
            if self.source.scaling == "tensor":
                error = error + xp.abs(x[:, side::2])
            return error

        steepness = xp.abs(exponent) * (1 - sigmoid)
        sensitivity = xp.abs(exact) * (_STEP_ROUNDINGS + _EXPONENT_ROUNDINGS * steepness)
        sensitivity += sigmoid * (1 + steepness) * xp.abs(factor) * input_error(0, gate)
        sensitivity += 2 * xp.abs(swish) * input_error(1, linear)
        # A sigmoid under 2^-126 may be flushed to zero, and a result that small loses digits.
        flushed = xp.where(sigmoid < 2.0**-125, xp.abs(exact), 0) + 2.0**-149 * (1 + xp.abs(factor))
        return Expected(exact, sensitivity + flushed / FLOAT32_ROUNDOFF)


# Four each for exp and for the division, as GPUs do them, and one for each of the other steps.
_STEP_ROUNDINGS = 16
# alpha, its product with the gate, and the same again for the change of base inside exp.
_EXPONENT_ROUNDINGS = 4


@dataclass(frozen=True)
class _VariedScales(Swiglu):
    """Uniform data gives nearly every block the same scale, which would hide a wrong index."""

    def fill(self, inputs: Sequence[Array], compute: Compute) -> None:
        super().fill(inputs, compute)

        def lower(tile: Tile, rng: Any) -> None:
            scales = inputs[1][tile]
            scales -= rng.integers(0, 6, scales.shape, dtype=np.int32).astype(np.uint8)

        compute.generate(lower, compute.tiles(*inputs[1].shape), stream=2)

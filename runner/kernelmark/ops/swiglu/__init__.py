"""SwiGLU as in gpt-oss: [rows, 2 * dim] -> [rows, dim], gates in the even columns."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from kernelmark.model.formats import (
    FORMATS,
    NO_FORMAT,
    Array,
)
from kernelmark.model.kernel import Kernel
from kernelmark.model.signature import Scalar, Scaled
from kernelmark.ops.compute import Compute, Tile
from kernelmark.ops.contract import Arrays, Operation
from kernelmark.ops.expected import FLOAT32_ROUNDOFF, Expected, RoundedFrom
from kernelmark.ops.kernel_lists import at_sizes, native, peer
from kernelmark.ops.matrix import Matrix
from kernelmark.ops.swiglu import array_peers, torch_peers
from kernelmark.ops.swiglu.params import SwigluParams

DATA_RANGE = 12.0
BIAS_RANGE = 1.0

# What a step that underflows can be multiplied by afterwards.
_GROWTH = (DATA_RANGE + BIAS_RANGE + 2) ** 2


def _arithmetic(rounding: str, input_format: str) -> tuple[float, float]:
    """The relative error of one step, and an absolute error on top.

    `stepwise` rounds to its input's type at every step; `flushing` has no subnormals.
    """
    if rounding == "stepwise" and input_format == "bf16":
        return 2.0**-8, 0.0
    if rounding == "stepwise" and input_format == "fp16":
        return 2.0**-11, 2.0**-25 * _GROWTH
    return FLOAT32_ROUNDOFF, 2.0**-126 * _GROWTH if rounding == "flushing" else 0.0


@dataclass(frozen=True)
class Swiglu(SwigluParams, Operation):
    name = "swiglu"
    kernels = (
        *native(name, "cpu.plain", "cpu.tuned", threaded=True),
        peer("cpu.numpy", "numpy", array_peers.with_numpy),
        peer("cpu.torch", "torch", torch_peers.with_torch, rounding="stepwise"),
        *native(name, "gpu.plain", "gpu.tuned"),
        peer("cuda.cupy", "cupy", array_peers.with_cupy, rounding="flushing"),
        peer("cuda.torch", "torch.cuda", torch_peers.with_torch, rounding="stepwise"),
        peer("cuda.torch_compile", "torch.cuda", torch_peers.with_torch_compile),
        *native(name, "sycl.plain", "sycl.tuned", "omp.plain", "omp.tuned"),
        *at_sizes(
            native(name, "sycl.sub_groups", requires={"output": ("mxfp4",)}),
            "sub_group",
            (8, 16, 32, 64),
        ),
    )

    def inputs(self) -> Arrays:
        shape = (self.rows, 2 * self.dim)
        return {
            "x": self.source.codes(shape),
            "x_scales": self.source.scales(shape),
            "bias": FORMATS[self.bias].codes(shape[1:]) if self.bias in FORMATS else None,
            "output_scale": self.target.scales(()) if self.target.scaling == "tensor" else None,
        }

    def outputs(self) -> Arrays:
        shape = (self.rows, self.dim)
        scales = self.target.scales(shape) if self.target.scaling == "block" else None
        return {"out": self.target.codes(shape), "out_scales": scales}

    def scalars(self) -> dict[str, Scalar]:
        return {
            "rows": self.rows,
            "dim": self.dim,
            "input_format": self.source.id,
            "output_format": self.target.id,
            "bias_format": FORMATS[self.bias].id if self.bias in FORMATS else NO_FORMAT,
            "rounds_scales_up": self.scale_rounding == "ceil",
            "alpha": float(self.alpha),
            "limit": float(self.limit),
        }

    def arguments(self) -> tuple[str | Scaled, ...]:
        scales = "out_scales" if self.target.scaling == "block" else "output_scale"
        x = Scaled("x", "x_scales", self.input, (self.rows, 2 * self.dim))
        out = Scaled("out", scales, self.output, (self.rows, self.dim))
        arrays = (x if self.source.scaling else "x", out if self.target.scaling else "out")
        return (*arrays, "bias") if self.bias in FORMATS else arrays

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

    def free_inputs(self) -> list[bool]:
        return [True]

    def other_datasets(self) -> dict[str, Operation]:
        is_scaled = self.source.scaling == "block"
        varied = {"varied block scales": self.as_a(_VariedScales)} if is_scaled else {}
        return varied | {"small values": self.as_a(_SmallValues)}

    def parts(self, compute: Compute) -> list[Tile]:
        return compute.tiles(self.rows, self.dim)

    def expect(self, inputs: Sequence[Array], part: Tile, compute: Compute) -> list[Expected]:
        x, bias = self._matrices(inputs, compute.xp)
        columns = slice(2 * part[1].start, 2 * part[1].stop)
        offsets = bias.tile((slice(0, 1), columns)).values() if bias else None
        exact, sensitivity = self._exact(compute.xp, x.tile((part[0], columns)).values(), offsets)

        def tolerance(rounding: str) -> RoundedFrom:
            roundoff, underflow = _arithmetic(rounding, self.input)
            return RoundedFrom(sensitivity * roundoff + underflow, self.target, self.scale_rounding)

        return [Expected(exact, tolerance, part)]

    def _exact(self, xp: Any, x: Array, bias: Array | None) -> tuple[Array, Array]:
        """The result, and a bound on its error before the output is rounded, in roundoffs."""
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
        return exact, sensitivity + flushed / FLOAT32_ROUNDOFF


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


@dataclass(frozen=True)
class _SmallValues(Swiglu):
    def applies_to(self, kernel: Kernel) -> bool:
        """The built-in kernels' own tests cover every code."""
        return kernel.is_users

    def _fill_uniform(self, matrix: Matrix, reach: float, compute: Compute, stream: int) -> None:
        super()._fill_uniform(matrix, reach / 8, compute, stream)

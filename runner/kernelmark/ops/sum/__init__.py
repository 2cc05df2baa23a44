"""The sum of float32 values."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from kernelmark.model import values
from kernelmark.model.case import read_with
from kernelmark.model.formats import FLOAT32, Array
from kernelmark.model.signature import Tensor
from kernelmark.ops.compute import Compute
from kernelmark.ops.contract import Arrays, Operation
from kernelmark.ops.expected import FLOAT32_ROUNDOFF, Expected, Within
from kernelmark.ops.kernel_lists import at_sizes, native, peer

# Each rung, and the values that a work-item loads at once.
OPENCL_LADDER = {
    **dict.fromkeys(("tree", "modulo", "strided", "sequential"), 1),
    **dict.fromkeys(("two_loads", "unrolled_tail", "unrolled", "brent"), 2),
}
WORK_GROUP_SIZES = (64, 128, 256, 512, 1024)

_ROUNDOFF = {"float32": FLOAT32_ROUNDOFF, "float64": 2.0**-53, "exact": 0.0}


def _write_cancelling(out: Array, rng: Any) -> None:
    """Values in [0, 1), two thirds of them replaced by opposite pairs of up to 2^24."""
    out[...] = rng.random(len(out), dtype=np.float32)
    third = len(out) // 3
    out[:third] *= 2.0**24
    out[len(out) - third :] = -out[:third][::-1]


_WRITERS: dict[str, Callable[[Array, Any], object]] = {
    "ones": lambda out, rng: out.fill(1),
    "uniform": lambda out, rng: rng.random(len(out), dtype=np.float32, out=out),
    "normal": lambda out, rng: rng.standard_normal(len(out), dtype=np.float32, out=out),
    "cancelling": _write_cancelling,
}


def exact_sum(x: Array, compute: Compute) -> tuple[float, float]:
    """The correctly rounded sum of finite float32 values, and roughly that of their magnitudes."""
    xp = compute.xp

    def split(span: slice) -> tuple[list[float], float]:
        magnitudes = xp.abs(x[span])
        rest, peak, partials = x[span].astype(np.float64), float(magnitudes.max()), []
        while peak:
            # Adding and removing this leaves leading parts so coarse that they sum exactly.
            anchor = math.ldexp(1, math.frexp(peak)[1] + len(rest).bit_length() + 1)
            leading = rest + anchor
            leading -= anchor
            rest -= leading
            partials.append(float(leading.sum()))
            peak = float(xp.abs(rest).max()) if rest.any() else 0.0
        return partials, float(magnitudes.sum(dtype=np.float64))

    parts = compute.map(split, compute.spans(len(x)))
    return math.fsum(p for partials, _ in parts for p in partials), sum(m for _, m in parts)


def _numpy_sum(op: Sum) -> Callable[..., object]:
    return np.add.reduce


def _cupy_sum(op: Sum) -> Any:
    import cupy

    return cupy.ndarray.sum


def _torch_sum(op: Sum) -> Any:
    import torch

    return torch.sum


_native = functools.partial(native, "sum")


@dataclass(frozen=True)
class Sum(Operation):
    name = "sum"
    returns_number = shows_accuracy = True
    kernels = (
        *_native("cpu.accumulate_f32", "cpu.unrolled_f32", "cpu.avx2_f32", "cpu.avx2_kahan"),
        *_native("cpu.accumulate_f64", "cpu.unrolled_f64", "cpu.avx2_f64", rounding="float64"),
        *_native("cpu.par_f32", "cpu.par_unseq_f32", "cpu.openmp_f32", threaded=True),
        *_native("cpu.sse_f32_threads", "cpu.avx2_f32_threads", threaded=True),
        *_native("cpu.par_f64", "cpu.par_unseq_f64", threaded=True, rounding="float64"),
        *_native("cpu.avx2_f64_threads", "cpu.tuned", threaded=True, rounding="float64"),
        *_native("cpu.exact", threaded=True, rounding="exact"),
        peer("cpu.numpy", "numpy", _numpy_sum),
        peer("cpu.torch", "torch", _torch_sum),
        *_native("cuda.cub", "hip.hipcub", "cuda.thrust", "gpu.warps"),
        *_native("gpu.tuned", rounding="float64"),
        peer("cuda.cupy", "cupy", _cupy_sum),
        peer("cuda.torch", "torch.cuda", _torch_sum),
        *at_sizes(_native(*map("opencl.{}".format, OPENCL_LADDER)), "work_group", WORK_GROUP_SIZES),
        *_native("opencl.tuned", rounding="float64"),
    )

    n: int = read_with(values.count_or_bytes)
    data: str = read_with(values.Choice(*_WRITERS), default="uniform")

    def inputs(self) -> Arrays:
        return {"x": Tensor(FLOAT32, self.n)}

    def outputs(self) -> Arrays:
        return {"out": Tensor("float64", 1)}

    def fill(self, inputs: Sequence[Array], compute: Compute) -> None:
        write = _WRITERS[self.data]
        compute.generate(lambda span, rng: write(inputs[0][span], rng), compute.spans(self.n))

    def free_inputs(self) -> list[bool]:
        return [True]

    def other_datasets(self) -> dict[str, Operation]:
        integers = {"small integers, which sum exactly": self.as_a(_IntegerSum)}
        # Ones stay exact for long, and would hide how much a float32 sum loses.
        return ({"uniform data": Sum(self.n)} if self.data == "ones" else {}) | integers

    def redrawn(self) -> Operation:
        return _Constant(self.n, self.data) if self.data == "ones" else self

    def expect(self, inputs: Sequence[Array], part: None, compute: Compute) -> list[Expected]:
        exact, magnitude = exact_sum(inputs[0], compute)

        def tolerance(rounding: str) -> Within:
            # Holds for additions in any order, however many (Jeannerod and Rump).
            return Within(self.n * _ROUNDOFF[rounding] * magnitude)

        return [Expected(compute.xp.asarray(exact), tolerance)]


@dataclass(frozen=True)
class _Constant(Sum):
    """Like ones, but with a value that depends on the seed."""

    def fill(self, inputs: Sequence[Array], compute: Compute) -> None:
        inputs[0].fill(2.0 ** (1 + compute.seed % 16))


@dataclass(frozen=True)
class _IntegerSum(Sum):
    """Non-zero integers of both signs, so small that float32 sums them exactly in any order."""

    def fill(self, inputs: Sequence[Array], compute: Compute) -> None:
        # A partial sum is a random walk, and 2^24 lies over ten standard deviations away.
        levels = max(1, min(64, 2**20 // math.isqrt(self.n)))

        def write(span: slice, rng: Any) -> None:
            out = inputs[0][span]
            halves = rng.integers(-levels, levels, len(out), dtype=np.int32)
            halves += halves >= 0
            out[...] = halves * 2

        compute.generate(write, compute.spans(self.n), stream=1)
        # With one odd value at the end, no dropped tail can add up to zero.
        inputs[0][-1] += 1

    def expect(self, inputs: Sequence[Array], part: None, compute: Compute) -> list[Expected]:
        spans = compute.spans(self.n)
        exact = sum(compute.map(lambda span: float(inputs[0][span].sum(dtype=np.float64)), spans))
        return [Expected(compute.xp.asarray(exact), lambda rounding: Within(0))]

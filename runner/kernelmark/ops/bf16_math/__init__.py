"""fabs, fmin, fmax and fma on bfloat16."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from kernelmark.kernels.bf16 import OPERAND_COUNTS
from kernelmark.model import values
from kernelmark.model.case import read_with
from kernelmark.model.formats import FORMATS, Array
from kernelmark.model.kernel import Kernel
from kernelmark.model.signature import Scalar, Tensor
from kernelmark.ops.compute import Compute
from kernelmark.ops.contract import Arrays, Operation
from kernelmark.ops.expected import Expected, OneOf
from kernelmark.ops.kernel_lists import native, peer
from kernelmark.ops.numbers import values_of

_VARIANTS = ("vec1", "vec2", "vec3", "vec4", "vec5", "tuned")
_LARGEST = FORMATS["bf16"].largest
# Zero, the least and greatest subnormal, the least normal, one, the greatest, infinity and NaNs.
_SPECIAL_CODES = (0, 1, 0x7F, 0x80, 0x3F80, 0x7F7F, 0x7F80, 0x7F81, 0x7FC0)


def _nearest(xp: Any, exact: Array) -> Array:
    """Rounded to bfloat16, in float64. Some versions of ml_dtypes would round twice."""
    exponents = xp.maximum(xp.frexp(exact)[1], -125) - 8
    rounded = xp.ldexp(xp.rint(xp.ldexp(exact, -exponents)), exponents)
    return xp.where(xp.abs(rounded) > _LARGEST, rounded * math.inf, rounded)


def _fma_rounded_to_odd(xp: Any, a: Array, b: Array, c: Array) -> Array:
    product = a * b
    total = product + c
    c_part = total - product
    error = (product - (total - c_part)) + (c - c_part)
    truncated = total.view(np.int64) - (xp.signbit(error) != xp.signbit(total))
    return xp.where(xp.abs(error) > 0, (truncated | 1).view(np.float64), total)


def _exact(xp: Any, function: str, a: Array, *others: Array) -> Array:
    if function == "fabs":
        return xp.abs(a)
    if function == "fma":
        return _fma_rounded_to_odd(xp, a, *others)
    (b,) = others
    low, high = (a, b) if function == "fmin" else (b, a)
    takes_a = (low < high) | ((low == high) & xp.signbit(low)) | xp.isnan(b)
    return xp.where(takes_a, a, b)


def _with_arrays(xp: Any, op: Bf16Math) -> Callable[..., object]:
    if op.fn != "fma":
        return getattr(xp, op.fn)  # type: ignore[no-any-return]
    return lambda a, b, c, out: xp.add(a.astype(np.float32) * b, c, out=out, casting="unsafe")


def _with_numpy(op: Bf16Math) -> Callable[..., object]:
    return _with_arrays(np, op)


def _with_cupy(op: Bf16Math) -> Any:
    import cupy

    names = "abc"[: OPERAND_COUNTS[op.fn]]
    arguments = ", ".join(f"float({name})" for name in names)
    inputs = ", ".join(f"T {name}" for name in names)
    return cupy.ElementwiseKernel(inputs, "T y", f"y = T({op.fn}f({arguments}))", f"bf16_{op.fn}")


def _with_torch(op: Bf16Math) -> Callable[..., object]:
    import torch

    if op.fn == "fabs":
        return lambda a, out: torch.abs(a, out=out)
    if op.fn == "fma":
        return lambda a, b, c, out: torch.addcmul(c, a, b, out=out)
    function = getattr(torch, op.fn)
    return lambda a, b, out: function(a, b, out=out)


@dataclass(frozen=True)
class Bf16Math(Operation):
    name = "bf16_math"
    kernels = (
        *native(name, *(f"cpu.{variant}" for variant in _VARIANTS), threaded=True),
        peer("cpu.numpy", "numpy", _with_numpy, rounding="library"),
        peer("cpu.torch", "torch", _with_torch, rounding="library"),
        *native(name, *(f"gpu.{variant}" for variant in _VARIANTS)),
        peer("cuda.cupy", "cupy", _with_cupy, rounding="library"),
        peer("cuda.torch", "torch.cuda", _with_torch, rounding="library"),
        *native(name, *(f"sycl.{variant}" for variant in ("scalar", *_VARIANTS))),
        *native(name, "sycl.library", rounding="library"),
    )

    n: int = read_with(values.count_or_bytes)
    fn: str = read_with(values.Choice(*OPERAND_COUNTS), default="fma")

    def inputs(self) -> Arrays:
        return dict.fromkeys("abc"[: OPERAND_COUNTS[self.fn]], Tensor("bfloat16", self.n))

    def outputs(self) -> Arrays:
        return {"out": Tensor("bfloat16", self.n)}

    def scalars(self) -> dict[str, Scalar]:
        return {"n": self.n, "fn": list(OPERAND_COUNTS).index(self.fn)}

    def _codes(self, xp: Any, count: int, rng: Any) -> Array:
        """Both signs, every mantissa, and magnitudes from 1/16 to 16."""
        bits = rng.integers(0, 1 << 11, count, dtype=np.int32)
        return (bits >> 10 << 15) | ((bits & 0x3FF) + 0x3D80)

    def fill(self, inputs: Sequence[Array], compute: Compute) -> None:
        def write(span: slice, rng: Any) -> None:
            for array in inputs:
                array.view(np.uint16)[span] = self._codes(compute.xp, span.stop - span.start, rng)

        compute.generate(write, compute.spans(self.n))

    def free_inputs(self) -> list[bool]:
        return [True]

    def other_datasets(self) -> dict[str, Operation]:
        return {"special values": self.as_a(_SpecialValues)}

    def parts(self, compute: Compute) -> list[slice]:
        return compute.spans(self.n)

    def expect(self, inputs: Sequence[Array], part: slice, compute: Compute) -> list[Expected]:
        xp = compute.xp
        exact = _exact(xp, self.fn, *(values_of(xp, x[part], "bfloat16") for x in inputs))
        nearest = _nearest(xp, exact) if self.fn == "fma" else exact

        def tolerance(rounding: str) -> OneOf:
            if rounding != "library":
                return OneOf([nearest])
            return OneOf([nearest, _nearest(xp, exact.astype(np.float32).astype(np.float64))])

        return [Expected(exact, tolerance, (part,))]


@dataclass(frozen=True)
class _SpecialValues(Bf16Math):
    """Any code at all, with NaN, zeros, subnormals, infinities and false ties made common."""

    def applies_to(self, kernel: Kernel) -> bool:
        # Libraries differ on the sign of zero and on signalling NaN, and round through float32.
        return kernel.rounding != "library"

    def _codes(self, xp: Any, count: int, rng: Any) -> Array:
        codes = rng.integers(0, 1 << 16, count, dtype=np.int32)
        choices = rng.integers(0, 4 * len(_SPECIAL_CODES), count, dtype=np.int32)
        specials = xp.asarray(_SPECIAL_CODES, np.int32)[choices // 4] | codes & 0x8000
        return xp.where(choices % 4 == 0, specials, codes)

    def fill(self, inputs: Sequence[Array], compute: Compute) -> None:
        super().fill(inputs, compute)
        # The product is a tie, which the first addend breaks below float32's reach and the second
        # below float64's.
        ties = ([0x3F88] * 2, [0x3F88] * 2, [0x3080, 0x2180])
        for array, codes in zip(inputs, ties, strict=False):
            array.view(np.uint16)[:2] = compute.xp.asarray(codes[: self.n], np.uint16)

"""max(x, 0), keeping NaN."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from kernelmark.model import values
from kernelmark.model.case import read_with
from kernelmark.model.formats import FLOAT_FORMATS, FORMATS, Array
from kernelmark.model.kernel import Kernel
from kernelmark.model.signature import Scalar
from kernelmark.ops import random_data
from kernelmark.ops.compute import Compute
from kernelmark.ops.contract import Arrays, Operation
from kernelmark.ops.expected import Expected, Within
from kernelmark.ops.kernel_lists import native, peer
from kernelmark.ops.numbers import values_of


def _maximum(xp: Any, op: Relu) -> Callable[..., object]:
    zero = FORMATS[op.dtype].element.type(0)
    return lambda x, out: xp.maximum(x, zero, out=out)


def _numpy_relu(op: Relu) -> Callable[..., object]:
    return _maximum(np, op)


def _cupy_relu(op: Relu) -> Callable[..., object]:
    import cupy

    return _maximum(cupy, op)


def _torch_relu(op: Relu) -> Callable[..., object]:
    import torch

    # torch.relu has no `out`; this is the kernel that it runs.
    return lambda x, out: torch.clamp_min(x, 0, out=out)


def _compiled_relu(op: Relu) -> Any:
    import torch

    torch.compiler.reset()
    return torch.compile(lambda x, out: out.copy_(torch.relu(x)), dynamic=False, fullgraph=True)


@dataclass(frozen=True)
class Relu(Operation):
    name = "relu"
    kernels = (
        *native(name, "cpu.tuned", threaded=True),
        peer("cpu.numpy", "numpy", _numpy_relu),
        peer("cpu.torch", "torch", _torch_relu),
        *native(name, "gpu.f32", "gpu.f32x4", requires={"dtype": ("fp32",)}),
        *native(name, "gpu.f16", "gpu.f16x2", requires={"dtype": ("fp16",)}),
        *native(name, "gpu.f16x8", "gpu.f16x8_pack", requires={"dtype": ("fp16",)}),
        *native(name, "gpu.tuned"),
        peer("cuda.cupy", "cupy", _cupy_relu),
        peer("cuda.torch", "torch.cuda", _torch_relu),
        peer("cuda.torch_compile", "torch.cuda", _compiled_relu),
        *native(name, "opencl.tuned"),
    )

    n: int = read_with(values.count_or_bytes)
    dtype: str = read_with(values.Choice(*FLOAT_FORMATS), default="fp32")

    def inputs(self) -> Arrays:
        return {"x": FORMATS[self.dtype].codes((self.n,))}

    def outputs(self) -> Arrays:
        return {"out": FORMATS[self.dtype].codes((self.n,))}

    def scalars(self) -> dict[str, Scalar]:
        return {"n": self.n, "format": FORMATS[self.dtype].id}

    def fill(self, inputs: Sequence[Array], compute: Compute) -> None:
        def write(span: slice, rng: Any) -> None:
            uniform = rng.random(span.stop - span.start, dtype=np.float32)
            inputs[0][span] = (uniform * 8 - 4).astype(inputs[0].dtype, copy=False)

        compute.generate(write, self.parts(compute))

    def free_inputs(self) -> list[bool]:
        return [True]

    def other_datasets(self) -> dict[str, Operation]:
        return {"values of many scales": self.as_a(_ManyScales)}

    def parts(self, compute: Compute) -> list[slice]:
        return compute.spans(self.n)

    def expect(self, inputs: Sequence[Array], part: slice, compute: Compute) -> list[Expected]:
        x = values_of(compute.xp, inputs[0][part], FORMATS[self.dtype].element_name)
        return [Expected(compute.xp.maximum(x, 0), lambda rounding: Within(0), (part,))]


@dataclass(frozen=True)
class _ManyScales(Relu):
    def applies_to(self, kernel: Kernel) -> bool:
        """The built-in kernels' own tests cover every code."""
        return kernel.is_users

    def fill(self, inputs: Sequence[Array], compute: Compute) -> None:
        def draw(xp: Any, rng: Any, span: slice, width: int) -> Array:
            exponents = random_data.uniform(-28, 28)(xp, rng, span, width)
            return xp.sign(exponents) * 2.0 ** (xp.abs(exponents) - 13)

        random_data.write(inputs[0], FORMATS[self.dtype].element_name, draw, compute, stream=1)

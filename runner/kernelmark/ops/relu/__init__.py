"""max(x, 0), keeping NaN."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from kernelmark.model import values
from kernelmark.model.case import read_with
from kernelmark.model.formats import FLOAT_FORMATS, FORMATS, Array, Tensor
from kernelmark.ops.compute import Compute, Tile
from kernelmark.ops.contract import Judge, Operation, native, peer
from kernelmark.ops.matrix import Matrix
from kernelmark.verify.judge import Arithmetic, Expected, MatrixReference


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

    def inputs(self) -> Sequence[Tensor]:
        return (FORMATS[self.dtype].codes((self.n,)),)

    outputs = inputs

    def ints(self) -> tuple[int, ...]:
        return self.n, FORMATS[self.dtype].id

    def _as_row(self, array: Array, compute: Compute) -> Matrix:
        return Matrix(compute.xp, FORMATS[self.dtype], array[None], None, self.n)

    def fill(self, inputs: Sequence[Array], compute: Compute) -> None:
        x = self._as_row(inputs[0], compute)

        def write(tile: Tile, rng: Any) -> None:
            part = x.tile(tile)
            part.assign(rng.random((1, part.width), dtype=np.float32) * 8 - 4)

        compute.generate(write, compute.tiles(1, self.n))

    def reference(self, inputs: Sequence[Array], compute: Compute) -> Judge:
        x = self._as_row(inputs[0], compute)
        reference = MatrixReference(
            compute, (self.n,), lambda tile: Expected(compute.xp.maximum(x.tile(tile).values(), 0))
        )
        return lambda outputs, _: reference.judge(self._as_row(outputs[0], compute), Arithmetic())

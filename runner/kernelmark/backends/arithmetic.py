"""The limit kernels that only compute: our own loops, or else a library's matrix product."""

from __future__ import annotations

import functools
import importlib
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from kernelmark.backends.loops import Entry, NativeEntry
from kernelmark.backends.python_loop import PythonEntry

_GPU_SIZE, _SIZE_FOR_ONE_THREAD = 8192, 512
_TYPES = {
    **dict.fromkeys(("fp32", "tf32"), "float32"),
    **{"fp64": "float64", "fp16": "float16", "bf16": "bfloat16"},
    **{"fp8": "float8_e4m3fn", "int8": "int8"},
}


class Loop(NamedTuple):
    """One of a back end's own. An address of 0 stands for a unit that has no loop."""

    format: str
    name: str
    address: int
    flops: float  # Of one call, on each thread.

    def total_flops(self, threads: int) -> float:
        return self.flops * threads

    def entry(self, loops: Sequence[Loop], threads: int) -> Entry:
        """`loops` are this process's, whose addresses need not be those of the one that listed."""
        return NativeEntry(next(loop for loop in loops if loop[:2] == self[:2]).address, ())


class LibraryProduct(NamedTuple):
    """A large square product."""

    format: str
    arrays: str

    @property
    def name(self) -> str:
        return f"{self.arrays}'s matrix product"

    @property
    def is_supported(self) -> bool:
        # The others have no quick product in narrower formats. NumPy's CPUs have no TF32.
        plain = ("fp64", "fp32", *["tf32"] * (self.arrays == "numpy"))
        return self.format in (_TYPES if self.arrays.startswith("torch") else plain)

    def _size(self, threads: int) -> int:
        if self.arrays in ("numpy", "torch"):
            return _SIZE_FOR_ONE_THREAD * math.ceil(math.cbrt(threads))
        return _GPU_SIZE

    def total_flops(self, threads: int) -> float:
        return 2.0 * self._size(threads) ** 3

    def entry(self, loops: Sequence[Loop], threads: int) -> Entry:
        shape = (2, *[self._size(threads)] * 2)
        if self.arrays.startswith("torch"):
            product = self._with_torch(shape)
        else:
            xp = importlib.import_module(self.arrays)
            a, b = xp.random.standard_normal(shape).astype(_TYPES[self.format])
            product = functools.partial(xp.matmul, a, b)
        return PythonEntry(lambda: product(), self.arrays)

    def _with_torch(self, shape: tuple[int, ...]) -> Callable[[], object]:
        import torch

        device = "cuda" if self.arrays == "torch.cuda" else "cpu"
        torch.backends.cuda.matmul.allow_tf32 = self.format == "tf32"
        values = torch.randn(shape, device=device) * (16 if self.format == "int8" else 1)
        a, b = values.to(getattr(torch, _TYPES[self.format]))
        if self.format == "fp8":
            one = torch.ones((), device=device)
            return functools.partial(torch._scaled_mm, a, b.T, one, one, out_dtype=torch.bfloat16)
        return functools.partial(torch._int_mm if self.format == "int8" else torch.mm, a, b.T)


ArithmeticKernel = Loop | LibraryProduct

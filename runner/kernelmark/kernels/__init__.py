"""The kernels as plain functions on NumPy arrays, CuPy arrays and torch tensors.

Each runs where its data lives, on the current stream, and returns the same kind of array.
`kernel` names a built-in kernel, by default the tuned one. `threads` defaults to all CPUs.
"""

from kernelmark.kernels.activations import relu, swiglu
from kernelmark.kernels.bf16 import fabs, fma, fmax, fmin
from kernelmark.kernels.quantized import Quantized, quantize
from kernelmark.kernels.reductions import sum
from kernelmark.kernels.scans import wave_prefix

__all__ = [
    "Quantized",
    "fabs",
    "fma",
    "fmax",
    "fmin",
    "quantize",
    "relu",
    "sum",
    "swiglu",
    "wave_prefix",
]

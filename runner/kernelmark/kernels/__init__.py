"""The kernels as plain functions on NumPy arrays, CuPy arrays and torch tensors.

Each runs where its data lives, on the current stream, and returns the same kind of array.
`kernel` names a built-in kernel, by default the tuned one. `threads` defaults to all CPUs.
"""

from kernelmark.kernels.activations import relu, swiglu
from kernelmark.kernels.quantized import Quantized, quantize
from kernelmark.kernels.reductions import sum

__all__ = ["Quantized", "quantize", "relu", "sum", "swiglu"]

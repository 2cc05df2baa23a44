"""Kernels that return a number."""

import numpy as np

from kernelmark._core import sum_array
from kernelmark.kernels.launch import Launch
from kernelmark.model.formats import FLOAT32, Array

_FLOAT64 = np.dtype(np.float64)


def sum(x: Array, kernel: str | None = None, threads: int | None = None) -> float:
    """The sum of all the float32 values in `x`. The tuned kernel adds in float64."""
    if kernel is None and threads is None and (total := sum_array(x)) is not None:
        return total
    launch = Launch(x)
    if launch.dtype != FLOAT32:
        raise TypeError(f"x must be float32, not {launch.dtype}")
    out = launch.write(None, "the total", _FLOAT64, ())
    launch.run("sum", kernel, threads, (launch.size,), needs_scratch=True)
    return float(out)

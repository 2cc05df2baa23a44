"""A hash of device memory, in one pass over it."""

import functools
from typing import Any

import numpy as np

from kernelmark.model.formats import Array

_BLOCK, _MOST_BLOCKS = 256, 1024

_SOURCE = """
extern "C" __global__ void fingerprint(const unsigned long long* words, unsigned long long count,
                                       unsigned long long* totals) {
  const unsigned long long odd = 0x9E3779B97F4A7C15ull;
  const unsigned long long first = blockIdx.x * blockDim.x + threadIdx.x;
  unsigned long long total = 0;
  for (unsigned long long i = first; i < count; i += gridDim.x * blockDim.x) {
    unsigned long long mixed = words[i] + i * odd;
    mixed = (mixed ^ mixed >> 32) * odd;
    mixed = (mixed ^ mixed >> 32) * odd;
    total += mixed ^ mixed >> 32;
  }
  totals[first] = total;
}
"""


@functools.cache
def _kernel(cupy: Any) -> Any:
    return cupy.RawKernel(_SOURCE, "fingerprint")


def fingerprint(cupy: Any, data: Array) -> int:
    count = len(data) // 8
    blocks = max(1, min(_MOST_BLOCKS, count // _BLOCK))
    totals = cupy.empty(blocks * _BLOCK, np.uint64)
    _kernel(cupy)((blocks,), (_BLOCK,), (data, np.uint64(count), totals))
    return int(totals.sum())

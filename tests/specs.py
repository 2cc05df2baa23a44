"""Suites and operations as the engine sees them, with no run around them."""

import numpy as np

from kernelmark.suite import expand
from kernelmark.worker.pool import Pool


def load_suites(path, overrides=None):
    with Pool() as pool:
        return expand.load_suites(path, pool, overrides)


def zeros(tensors):
    return [tensor and np.zeros(tensor.shape, tensor.dtype) for tensor in tensors.values()]

"""Handing a dataset's arrays to Python kernels, in the library that each one wants."""

import functools
import importlib
import importlib.util
from typing import NamedTuple

import numpy as np

from kernelmark.backends.base import Unavailable
from kernelmark.model.formats import Array, is_bfloat16
from kernelmark.system.hip_build import AMD_BUILD


class ArrayKind(NamedTuple):
    module: str
    backend: str


# The ROCm builds of CuPy and torch keep CUDA's names.
_GPU = "hip" if AMD_BUILD else "cuda"
ARRAY_KINDS = {
    "numpy": ArrayKind("numpy", "cpu"),
    "torch": ArrayKind("torch", "cpu"),
    "cupy": ArrayKind("cupy", _GPU),
    "torch.cuda": ArrayKind("torch", _GPU),
}


@functools.cache
def missing_library(arrays: str) -> str | None:
    module = ARRAY_KINDS[arrays].module
    if importlib.util.find_spec(module) is None:
        return f"{module} is not installed; pip install {module}"
    return None


def import_library(arrays: str) -> None:
    name = ARRAY_KINDS[arrays].module
    try:
        module = importlib.import_module(name)
    except (ImportError, OSError) as error:
        raise Unavailable(f"{name} fails to import ({error}); install it again") from None
    if arrays == "torch.cuda" and not module.cuda.is_available():
        raise Unavailable("this torch cannot use the GPU; install its build for CUDA or ROCm")


def convert(array: Array, arrays: str) -> Array:
    """The same memory as `array`, which is NumPy's or CuPy's."""
    if array is None or ARRAY_KINDS[arrays].module != "torch":
        return array
    import torch

    if is_bfloat16(array.dtype):
        return convert(array.view(np.int16), arrays).view(torch.bfloat16)
    return torch.from_numpy(array) if arrays == "torch" else torch.as_tensor(array, device="cuda")

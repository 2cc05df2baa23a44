"""Handing a group's arrays to Python kernels, in the library that each one wants."""

import functools
import importlib
import importlib.util
from typing import NamedTuple

from kernelmark.model.dtypes import is_numpys_own
from kernelmark.model.errors import Unavailable
from kernelmark.model.formats import Array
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
# On its NVIDIA platform, HIP is headers over CUDA.
SOURCE_BACKENDS = {".cpp": "cpu", ".cc": "cpu", ".cxx": "cpu", ".cu": "cuda", ".hip": _GPU}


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


def convert(array: Array, dtype_name: str, arrays: str) -> Array:
    """The same memory as `array`, which is NumPy's or CuPy's."""
    if ARRAY_KINDS[arrays].module != "torch":
        return array
    import torch

    if not isinstance(dtype := getattr(torch, dtype_name, None), torch.dtype):
        raise Unavailable(f"torch has no type {dtype_name}; use other `arrays`")
    if not is_numpys_own(dtype_name):
        array = array.view(f"i{array.itemsize}")
    tensor = torch.from_numpy(array) if arrays == "torch" else torch.as_tensor(array, device="cuda")
    # torch can make a quantized tensor only with a scale, so such a kernel gets the integers.
    return tensor if dtype_name.startswith("q") else tensor.view(dtype)

"""Handing a group's arrays to Python kernels, in the library that each one wants."""

import functools
import importlib
import importlib.util
from typing import NamedTuple

from kernelmark.model.errors import Unavailable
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
SOURCE_BACKENDS = {
    ".c": "cpu",
    ".cpp": "cpu",
    ".cc": "cpu",
    ".cxx": "cpu",
    ".cu": "cuda",
    ".hip": _GPU,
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

"""Passing arrays between NumPy, CuPy and torch, with no copy where they share a device."""

import importlib
import sys
from typing import Any

import numpy as np

from kernelmark.model import dtypes
from kernelmark.model.errors import Unavailable
from kernelmark.model.formats import Array
from kernelmark.model.signature import Tensor

MUCH_BYTES = 2 << 30


def library_of(value: object) -> str | None:
    """As `arrays` names it, or None if the value is no array."""
    if isinstance(value, np.ndarray):
        return "numpy"
    if (torch := sys.modules.get("torch")) and isinstance(value, torch.Tensor):
        return "torch.cuda" if value.is_cuda else "torch"
    cupy = sys.modules.get("cupy")
    return "cupy" if cupy and isinstance(value, cupy.ndarray) else None


def is_torch(value: object) -> bool:
    return library_of(value) in ("torch", "torch.cuda")


def tensor_of(array: Array) -> Tensor:
    """Its type, shape and strides."""
    steps = array.stride() if is_torch(array) else [s // array.itemsize for s in array.strides]
    return Tensor(array.dtype, tuple(array.shape), steps)


def strided(items: Array, tensor: Tensor) -> Array:
    """The view that `tensor` describes, of a flat NumPy or CuPy array of its whole span."""
    if tensor.strides is None:
        return items.reshape(tensor.shape)
    strides = [step * items.itemsize for step in tensor.strides]
    if isinstance(items, np.ndarray):
        return np.ndarray(tensor.shape, items.dtype, items, tensor.offset * items.itemsize, strides)
    return type(items)(tensor.shape, items.dtype, items[tensor.offset :].data, strides)


def convert(array: Array, dtype_name: str, arrays: str) -> Array:
    """A NumPy or CuPy array, in the library that `arrays` names."""
    if arrays in ("numpy", "torch") and not isinstance(array, np.ndarray):
        array = array.get()
    if arrays in ("numpy", "cupy"):
        return importlib.import_module(arrays).asarray(array)
    import torch

    if not isinstance(dtype := getattr(torch, dtype_name, None), torch.dtype):
        raise Unavailable(f"torch has no type {dtype_name}; use other `arrays`")
    if not dtypes.is_numpys_own(dtype_name):
        array = array.view(f"i{array.itemsize}")
    tensor = torch.from_numpy(array) if arrays == "torch" else torch.as_tensor(array, device="cuda")
    # torch can make a quantized tensor only with a scale, so such a kernel gets the integers.
    return tensor if dtype_name.startswith("q") else tensor.view(dtype)


def as_array(xp: Any, value: Any) -> Array:
    """Any library's array, or a number, as NumPy's or CuPy's. CuPy gets an unknown type's codes."""
    if is_torch(value):
        name, torch = dtypes.name_of(value.dtype), sys.modules["torch"]
        value = value.detach().resolve_conj().resolve_neg()
        if not dtypes.is_numpys_own(name):
            value = value.view(getattr(torch, f"int{8 * value.element_size()}"))
        value = xp.from_dlpack(value) if value.is_cuda and xp is not np else value.cpu().numpy()
        if not dtypes.is_numpys_own(name):
            is_known = xp is np or name == "bfloat16"
            value = value.view(dtypes.dtype_named(name) if is_known else f"u{value.itemsize}")
    elif xp is np and library_of(value) == "cupy":
        value = value.get()
    return xp.asarray(value)


def is_module(value: object) -> bool:
    torch = sys.modules.get("torch")
    return bool(torch) and isinstance(value, torch.nn.Module)  # type: ignore[union-attr]


def give_back_spare_memory(xp: Any) -> None:
    """What CuPy and torch keep of the GPU's for reuse, if it is much. Other processes lack it."""
    if xp is np:
        return
    if (pool := xp.get_default_memory_pool()).free_bytes() > MUCH_BYTES:
        pool.free_all_blocks()
    torch = sys.modules.get("torch")
    if torch and torch.cuda.memory_reserved() - torch.cuda.memory_allocated() > MUCH_BYTES:
        torch.cuda.empty_cache()

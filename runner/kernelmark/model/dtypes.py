"""Element types, by the names that NumPy, ml_dtypes and torch give them."""

import functools
import importlib
from typing import Any, Literal

import numpy as np

from kernelmark.model.values import FORMAT_ALIASES

DType = np.dtype[Any]
Kind = Literal["float", "complex", "integer", "bool"]

# Two values in each byte, with the even one in the low nibble.
FLOAT4_PAIRS = "float4_e2m1fn_x2"

# torch's types that neither NumPy nor ml_dtypes has, and what holds their bits.
_STORED_AS = {
    **dict.fromkeys(("int3", "int5", "int6", "int7", "qint8"), "int8"),
    **dict.fromkeys(("uint3", "uint5", "uint6", "uint7", "quint8", "quint4x2"), "uint8"),
    **dict.fromkeys(("quint2x4", "bits8", "bits1x8", "bits2x4", "bits4x2", FLOAT4_PAIRS), "uint8"),
    "bits16": "uint16",
    "qint32": "int32",
}
_SHORT_NAMES = {
    "fp64": "float64",
    "fp32": "float32",
    "fp16": "float16",
    "bf16": "bfloat16",
    "fp8": "float8_e4m3fn",
    "fp4": "float4_e2m1fn",
}
_NUMPY_NAMES = frozenset(np.dtype(code).name for code in "?bBhHiIqQefdgFDG")


def is_numpys_own(name: str) -> bool:
    return name in _NUMPY_NAMES


@functools.cache
def dtype_named(name: str) -> DType:
    """Importing ml_dtypes can take half a second, so it waits until one of its types is used."""
    name = _STORED_AS.get(name, name)
    kind = name if is_numpys_own(name) else getattr(importlib.import_module("ml_dtypes"), name)
    return np.dtype(kind)


@functools.cache
def name_of(dtype: Any) -> str:
    """Of a NumPy, ml_dtypes or torch type, or of a name for one. Raises ValueError."""
    if type(dtype).__module__ == "torch":
        return str(dtype).removeprefix("torch.")
    if isinstance(dtype, str):
        # To NumPy, `float` is float64, and `f16` has sixteen bytes.
        short = dtype if dtype == "float" else FORMAT_ALIASES.get(dtype, dtype)
        name = _SHORT_NAMES.get(short, dtype)
        if is_numpys_own(name) or name in _STORED_AS or name == "bfloat16":
            return name
        # This teaches NumPy the names of its types.
        importlib.import_module("ml_dtypes")
        dtype = name
    try:
        found = np.dtype(dtype)
    except TypeError:
        raise ValueError(f"{dtype!r} is no type of NumPy, ml_dtypes or torch") from None
    if not (is_numpys_own(found.name) or found.type.__module__ == "ml_dtypes"):
        raise ValueError(f"{found} is no type of number")
    return str(found.name)


def find(text: str) -> str | None:
    try:
        return name_of(text)
    except ValueError:
        return None


def kind_of(name: str) -> Kind:
    """By name, since NumPy takes most of ml_dtypes' types for raw bytes."""
    if "complex" in name:
        return "complex"
    return "float" if "float" in name else "bool" if name == "bool" else "integer"


def item_bytes(name: str) -> int:
    return 2 if name == "bfloat16" else dtype_named(name).itemsize


@functools.cache
def roundoff(name: str) -> float:
    """The largest relative error of rounding a number to this floating-point type."""
    if name == "bfloat16":
        return 2.0**-8
    element = dtype_named(name.removesuffix("_x2"))
    finfo = np.finfo if is_numpys_own(name) else importlib.import_module("ml_dtypes").finfo
    return float(finfo(element).eps) / 2

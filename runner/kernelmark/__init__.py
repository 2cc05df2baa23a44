"""Verified microbenchmarks for CPU and GPU kernels."""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

# First, since OpenMP may narrow the affinity that it records.
from kernelmark import machine as _machine  # noqa: F401

if TYPE_CHECKING:
    from kernelmark import kernels
    from kernelmark.api import compare, run
    from kernelmark.case import read_with
    from kernelmark.errors import MissingBackend, UsageError
    from kernelmark.formats import Tensor
    from kernelmark.installed import include_folder
    from kernelmark.kernels import Quantized
    from kernelmark.ops.base import Operation
    from kernelmark.ops.custom import ArrayOperation

__all__ = [
    "ArrayOperation",
    "MissingBackend",
    "Operation",
    "Quantized",
    "Tensor",
    "UsageError",
    "compare",
    "include_folder",
    "kernels",
    "read_with",
    "run",
]

_HOMES = {
    "ArrayOperation": "ops.custom",
    "MissingBackend": "errors",
    "Operation": "ops.base",
    "Quantized": "kernels",
    "Tensor": "formats",
    "UsageError": "errors",
    "include_folder": "installed",
    "read_with": "case",
    "compare": "api",
    "run": "api",
}


def __getattr__(name: str) -> Any:
    # Imported on first use, so that `bench --help` does not wait for NumPy.
    if name == "kernels":
        return importlib.import_module("kernelmark.kernels")
    if name in _HOMES:
        return getattr(importlib.import_module(f"kernelmark.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'kernelmark' has no attribute {name!r}")

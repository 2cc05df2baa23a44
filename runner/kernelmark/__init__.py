"""Verified microbenchmarks for CPU and GPU kernels."""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

# First, since OpenMP may narrow the affinity that it records.
from kernelmark import machine as _machine  # noqa: F401

if TYPE_CHECKING:
    from kernelmark import kernels
    from kernelmark.api import run
    from kernelmark.errors import UsageError
    from kernelmark.kernels import Quantized

__all__ = ["Quantized", "UsageError", "kernels", "run"]

_HOMES = {"Quantized": "kernels", "UsageError": "errors", "run": "api"}


def __getattr__(name: str) -> Any:
    # Imported on first use, so that `bench --help` does not wait for NumPy.
    if name == "kernels":
        return importlib.import_module("kernelmark.kernels")
    if name in _HOMES:
        return getattr(importlib.import_module(f"kernelmark.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'kernelmark' has no attribute {name!r}")

"""Verified microbenchmarks for CPU and GPU kernels."""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

# First, since OpenMP may narrow the affinity that it records.
from kernelmark.system import machine as _machine  # noqa: F401

if TYPE_CHECKING:
    from kernelmark import kernels
    from kernelmark.api.evaluation import evaluate
    from kernelmark.api.functions import bench
    from kernelmark.api.history import history
    from kernelmark.api.result import KernelFailed
    from kernelmark.api.suites import compare, merge, run
    from kernelmark.api.tuning import tune
    from kernelmark.kernels import Quantized
    from kernelmark.model.case import read_with
    from kernelmark.model.errors import MissingBackend, UsageError
    from kernelmark.model.signature import Tensor
    from kernelmark.ops.array_operation import ArrayOperation
    from kernelmark.ops.contract import Operation
    from kernelmark.system.installed import include_folder

__all__ = [
    "ArrayOperation",
    "KernelFailed",
    "MissingBackend",
    "Operation",
    "Quantized",
    "Tensor",
    "UsageError",
    "bench",
    "compare",
    "evaluate",
    "history",
    "include_folder",
    "kernels",
    "merge",
    "read_with",
    "run",
    "tune",
]

_HOMES = {
    "ArrayOperation": "ops.array_operation",
    "MissingBackend": "model.errors",
    "Operation": "ops.contract",
    "Quantized": "kernels",
    "Tensor": "model.signature",
    "UsageError": "model.errors",
    "include_folder": "system.installed",
    "read_with": "model.case",
    "KernelFailed": "api.result",
    "bench": "api.functions",
    "compare": "api.suites",
    "evaluate": "api.evaluation",
    "history": "api.history",
    "merge": "api.suites",
    "run": "api.suites",
    "tune": "api.tuning",
}


def __getattr__(name: str) -> Any:
    # Imported on first use, so that `bench --help` does not wait for NumPy.
    if name == "kernels":
        return importlib.import_module("kernelmark.kernels")
    if name in _HOMES:
        return getattr(importlib.import_module(f"kernelmark.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'kernelmark' has no attribute {name!r}")

"""Sending functions and arrays from the caller's process to workers, notebook cells included."""

from __future__ import annotations

import contextlib
import importlib
import inspect
import io
import linecache
import sys
from types import CodeType, ModuleType
from typing import Any

import cloudpickle

from kernelmark.model.errors import UsageError
from kernelmark.model.kernel import Pickled
from kernelmark.ops import libraries
from kernelmark.worker import unpickling


def _compile_options(function: Any) -> tuple[Any, dict[str, Any]] | None:
    """What torch.compile was given, if it made this function or module."""
    if not (torch := sys.modules.get("torch")) or "torch._dynamo" not in sys.modules:
        return None
    if isinstance(function, torch._dynamo.OptimizedModule):
        original, context = function._orig_mod, function.dynamo_ctx
    elif inspect.isfunction(function) and hasattr(function, "get_compiler_config"):
        original = function._torchdynamo_orig_callable  # type: ignore[attr-defined]
        context = inspect.getclosurevars(function).nonlocals["self"]
    else:
        return None
    backend = context.callback
    while hasattr(backend, "_torchdynamo_orig_backend"):
        backend = backend._torchdynamo_orig_backend
    if hasattr(backend, "config"):
        return original, {"dynamic": backend.dynamic, "options": dict(backend.config)}
    return original, {"dynamic": backend.dynamic, "backend": backend.compiler_name}


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file, protocol=5)
        # A cell's source is in no file, and tracebacks and Triton need it.
        self.sources: dict[str, list[str]] = {}

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, CodeType) and value.co_filename not in self.sources:
            self.sources[value.co_filename] = linecache.getlines(value.co_filename)
        if libraries.library_of(value) in ("numpy", "cupy") and not value.flags.c_contiguous:
            # Both libraries would drop the strides, which bear on the time.
            return unpickling.with_strides, (value.copy(order="C"), libraries.tensor_of(value))
        is_odd_module = isinstance(value, ModuleType) and type(value) is not ModuleType
        if is_odd_module and sys.modules.get(name := value.__name__) is value:
            # Such as torch.backends.cudnn, which cloudpickle does not take for a module.
            return importlib.import_module, (name,)
        if type(value).__name__ == "JITFunction":
            return unpickling.triton_kernel, (value.fn,)
        if compiled := _compile_options(value):
            return unpickling.compiled, compiled
        return super().reducer_override(value)


def _dumps(value: object, name: str) -> Pickled:
    pickler = _Pickler(file := io.BytesIO())
    pickler.dump(value)
    return Pickled(file.getvalue(), name, pickler.sources)


def _own_module(value: object) -> ModuleType | None:
    """The module that defines it, if that is the user's own Python file."""
    module = sys.modules.get(getattr(value, "__module__", None) or "")
    file = getattr(module, "__file__", None) or ""
    is_installed = "-packages/" in file or file.startswith(f"{sys.base_prefix}/lib/")
    is_ours = bool(module) and module.__name__.startswith("kernelmark.")  # type: ignore[union-attr]
    return module if file.endswith(".py") and not (is_installed or is_ours) else None


def pickled(value: object, origin: str) -> Pickled:
    """As it is in memory now. If that cannot be sent, a worker imports its module instead."""
    name = getattr(value, "__name__", type(value).__name__).strip("<>")
    module = _own_module(value)
    if module and module.__name__ not in cloudpickle.list_registry_pickle_by_value():
        cloudpickle.register_pickle_by_value(module)
        try:
            with contextlib.suppress(Exception):
                return _dumps(value, name)
        finally:
            cloudpickle.unregister_pickle_by_value(module)
    try:
        return _dumps(value, name)
    except Exception as error:
        raise UsageError(
            f"{origin}: {name} cannot be sent to a process of its own ({error}); define it at the "
            "top level of a module that can be imported"
        ) from None

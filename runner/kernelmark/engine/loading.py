"""Turning a kernel's description into something that a worker can call."""

import functools
import importlib.util
import sys
from pathlib import Path
from types import ModuleType

from kernelmark.backends.base import Backend, Unavailable
from kernelmark.backends.loops import Entry, NativeEntry, PythonEntry
from kernelmark.case import Kernel, Native, Peer
from kernelmark.ops.base import Operation


@functools.cache
def import_file(path: Path) -> ModuleType:
    """As Python would run it, with its own folder on the path."""
    name = path.name.partition(".")[0]
    # A file may share its name with a module that is in use, such as another suite's.
    while name in sys.modules and path.suffix == ".py":
        name += "_"
    spec = importlib.util.spec_from_file_location(name, path)
    if spec is None or spec.loader is None:
        raise ImportError(f"{path} is no Python module")
    sys.path.insert(0, str(path.parent))
    sys.modules[name] = module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def load(kernel: Kernel, op: Operation, backend: Backend) -> Entry:
    code = kernel.code
    if isinstance(code, Native):
        address = backend.inventory.natives[code.op, code.variant]
        if isinstance(address, str):
            raise Unavailable(address)
        return NativeEntry(address, op.ints(), op.reals())
    if isinstance(code, Peer):
        return PythonEntry(code.build(op), code.arrays)
    return PythonEntry(getattr(import_file(code.path), code.function), code.arrays)

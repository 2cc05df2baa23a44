"""Turning a kernel's description into something that a worker can call."""

import ctypes
import sys
from pathlib import Path

from kernelmark import _core
from kernelmark.backends import interop
from kernelmark.backends.base import Backend, Unavailable
from kernelmark.backends.loops import Entry, NativeEntry, PythonEntry
from kernelmark.build import compiler
from kernelmark.model.case import Kernel, Native, Peer, UserSource
from kernelmark.ops.contract import Operation
from kernelmark.system import machine
from kernelmark.worker import redirect, user_code


def prepare(kernel: Kernel, backend: Backend) -> Path | None:
    """The slow steps, which no timeout covers. Returns the library built from a source file."""
    code = kernel.code
    if isinstance(code, UserSource):
        return compiler.build(code, machine.cpu_features() + backend.inventory.facts["model"])
    if not isinstance(code, Native):
        interop.import_library(code.arrays)
    return None


def load(kernel: Kernel, library: Path | None, op: Operation, backend: Backend) -> Entry:
    code = kernel.code
    if isinstance(code, Peer):
        return PythonEntry(code.build(op), code.arrays)
    if isinstance(code, Native):
        address = backend.inventory.natives[code.op, code.variant]
        if isinstance(address, str):
            raise Unavailable(address)
        return NativeEntry(address, op.ints(), op.reals())
    # Loading a library built with -ffast-math may turn off subnormals, for the reference too.
    with _core.FloatingPointGuard():
        if isinstance(code, UserSource):
            return NativeEntry(_entry_point(library, code.path), op.ints(), op.reals())
        # A kernel may import at any time, and must leave no __pycache__ in the user's tree.
        sys.dont_write_bytecode = True
        found = user_code.resolve(code.reference)
    if isinstance(code.reference.place, str):
        redirect.check_module(code.reference.place)
    if callable(found):
        return PythonEntry(found, code.arrays)
    return NativeEntry(_core.capsule_address(found), op.ints(), op.reals())


def _entry_point(library: Path | None, source: Path) -> int:
    function = getattr(ctypes.CDLL(str(library)), "kernelmark_kernel", None)
    if function is None:
        raise LookupError(
            f"{source.name} must include <kernelmark.h> and define "
            "`const char* kernelmark_kernel(const km_call* call)`"
        )
    return ctypes.cast(function, ctypes.c_void_p).value or 0

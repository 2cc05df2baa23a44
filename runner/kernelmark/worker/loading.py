"""Turning a kernel's description into something that a worker can call."""

import ctypes
import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from kernelmark import _core
from kernelmark.backends.base import Backend
from kernelmark.backends.loops import Entry, NativeEntry, PythonEntry
from kernelmark.model.case import OperationSpec
from kernelmark.model.errors import Unavailable
from kernelmark.model.kernel import Native, Peer, UserFunction
from kernelmark.model.signature import Signature
from kernelmark.ops.family import built_in_family
from kernelmark.worker import user_code


@dataclass(frozen=True)
class Compiled:
    """A user's source file, once it has been built."""

    library: Path
    source_name: str


Loadable = Native | Peer | UserFunction | Compiled


def native_address(code: Native, backend: Backend) -> int:
    if isinstance(address := backend.inventory.natives[code.op, code.variant], str):
        raise Unavailable(address)
    return address


def load(code: Loadable, op: OperationSpec, backend: Backend) -> Entry:
    signature = op.signature
    if isinstance(code, Peer):
        return PythonEntry(code.build(built_in_family(op.built_in).make(op.params)), code.arrays)
    if isinstance(code, Native):
        address = native_address(code, backend)
    elif isinstance(code, Compiled):
        address = _entry_point(code)
    elif callable(found := user_code.resolve(code.symbol)):
        return PythonEntry(_with_scalars(found, signature), code.arrays)
    else:
        address = _core.capsule_address(found)
    return NativeEntry(address, signature.ints, signature.reals)


def _entry_point(code: Compiled) -> int:
    function = getattr(ctypes.CDLL(str(code.library)), "kernelmark_kernel", None)
    if function is None:
        raise LookupError(
            f"{code.source_name} must include <kernelmark.h> and define "
            "`const char* kernelmark_kernel(const km_call* call)`"
        )
    return ctypes.cast(function, ctypes.c_void_p).value or 0


def _with_scalars(function: Callable[..., object], signature: Signature) -> Callable[..., object]:
    """A function gets the scalars that it asks for by name, after its arrays."""
    try:
        parameters = list(inspect.signature(function).parameters.values())
    except (TypeError, ValueError):
        return function  # Most compiled functions do not say what they take.
    asked = (p.name for p in parameters[len(signature.arguments) :] if p.default is p.empty)
    scalars = {name: signature.scalars[name] for name in asked if name in signature.scalars}
    return functools.partial(function, **scalars) if scalars else function

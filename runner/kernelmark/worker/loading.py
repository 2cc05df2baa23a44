"""Turning a kernel's description into something that a worker can call."""

import contextlib
import ctypes
import functools
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from kernelmark import _core
from kernelmark.backends.base import Backend
from kernelmark.backends.loops import Entry, NativeEntry
from kernelmark.backends.python_loop import PythonEntry, parameters_of
from kernelmark.model.case import OperationSpec
from kernelmark.model.errors import Unavailable
from kernelmark.model.kernel import Native, Peer, UserFunction
from kernelmark.model.values import as_python
from kernelmark.ops.family import built_in_family
from kernelmark.ops.libraries import is_module
from kernelmark.ops.reference import torch_modes
from kernelmark.worker import jit, user_code


@dataclass(frozen=True)
class Compiled:
    """A user's source file, once it has been built."""

    library: Path
    source_name: str
    symbol: str = "kernelmark_kernel"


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
    elif callable(function := _function(code, op)):
        if code.is_reference and code.arrays.startswith("torch"):
            torch_modes.forbid_tf32()
        return _python_entry(function, code)
    else:
        address = _core.capsule_address(function)
    return NativeEntry(address, signature.ints, signature.reals)


def _function(code: UserFunction, op: OperationSpec) -> Any:
    with jit.building_extensions() if jit.builds_extension(code) else contextlib.nullcontext():
        found = user_code.resolve(code.symbol)
        values = {**op.params, **_keywords(code)}
        return torch_modes.ready(found, values, code.arrays, op.signature.is_backward)


def _keywords(code: UserFunction) -> dict[str, Any]:
    return {name: as_python(value) for name, value in code.defines.items()}


def _python_entry(function: Callable[..., object], code: UserFunction) -> PythonEntry:
    """The kernel gets every define but those that only its set-up or its constructor names."""
    setup, defines = user_code.resolve(code.setup) if code.setup else None, _keywords(code)
    if not defines:
        return PythonEntry(function, code.arrays, setup)
    for_setup = torch_modes.taken_by(setup, defines) if setup else {}
    made_with = torch_modes.taken_by(type(function), defines) if is_module(function) else {}
    named = {parameter.name for parameter in parameters_of(function) or ()}
    own = {k: v for k, v in defines.items() if k in named or k not in for_setup | made_with}
    return PythonEntry(
        functools.partial(function, **own) if own else function,
        code.arrays,
        functools.partial(setup, **for_setup) if setup else None,
    )


def _entry_point(code: Compiled) -> int:
    function = getattr(ctypes.CDLL(str(code.library)), code.symbol, None)
    if function is None:
        raise LookupError(
            f"{code.source_name} must include <kernelmark.h> and define "
            "`const char* kernelmark_kernel(const km_call* call)`"
        )
    return ctypes.cast(function, ctypes.c_void_p).value or 0

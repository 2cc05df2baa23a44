"""`kernelmark.bench`: checking and timing functions that are right here, in one call."""

from __future__ import annotations

import sys
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from kernelmark.worker.templates import template_for

# First, so that it imports its libraries while this process imports the rest.
template_for({}, ["torch"] if "torch" in sys.modules else [])

from kernelmark.api import suites  # noqa: E402
from kernelmark.api.documents import Arguments  # noqa: E402
from kernelmark.api.result import KernelFailed, Result  # noqa: E402
from kernelmark.model.errors import UsageError  # noqa: E402
from kernelmark.ops import libraries, trees  # noqa: E402

Kernel = Callable[..., object] | Mapping[str, object]

# Shorter than a suite's, since someone is waiting for this call to return.
_DEFAULTS = {"min_time": "50ms", "max_time": "100ms", "warmup": "20ms"}
_KERNEL_KEYS = ("setup", "rounding", "in_place", "defines", "where")


def _library(args: object) -> str:
    found = (libraries.library_of(leaf) for _, leaf in trees.leaves(args, ""))
    order = ("numpy", "torch", "cupy", "torch.cuda")
    return max(filter(None, found), key=order.index, default="numpy")


def _name(function: object) -> str:
    name = getattr(function, "__name__", type(function).__name__).strip("<>")
    return "kernel" if name == "reference" else name


def _named(kernels: object) -> Mapping[str, object]:
    if isinstance(kernels, Mapping):
        return kernels
    named: dict[str, object] = {}
    for number, kernel in enumerate(kernels if isinstance(kernels, list | tuple) else [kernels], 1):
        if not callable(kernel):
            raise UsageError(
                "the kernels must be a function, or a list or a dict of functions, not a value of "
                f"type {type(kernel).__name__}; pass the function itself, without calling it"
            )
        name = _name(kernel)
        named[f"{name}-{number}" if name in named else name] = kernel
    return named


def suite_of(
    kernels: object, args: object = None, name: str | None = None, **keys: Any
) -> dict[str, Any]:
    """From the arguments of `bench`."""
    if args is not None:
        if "inputs" in keys or "reference" not in keys:
            raise UsageError("`args` needs a `reference` to check against, and replaces `inputs`")
        keys = {"arrays": _library(args), "inputs": Arguments(args), **keys}
    elif "reference" in keys and "inputs" not in keys:
        raise UsageError("a `reference` needs its arguments, as in args=(x, w), or `inputs`")
    shared = {key: keys.pop(key) for key in _KERNEL_KEYS if key in keys}
    entries = [
        {"name": key, **shared, **(kernel if isinstance(kernel, Mapping) else {"python": kernel})}
        for key, kernel in _named(kernels).items()
    ]
    name = name or (_name(keys["reference"]) if callable(keys.get("reference")) else "bench")
    return {"defaults": _DEFAULTS, "suites": {name: {**keys, "kernels": entries}}}


def bench(
    kernels: Callable[..., object] | Sequence[Callable[..., object]] | Mapping[str, Kernel],
    *,
    args: object = None,
    check: bool = True,
    name: str | None = None,
    json: suites.AnyPath | None = None,
    **keys: Any,
) -> Result:
    """Checks one function, or a list or a dict of them, against `reference`, and times them all.

    `args` holds the reference's arguments, as a tuple or a dict. The other keywords are a suite's
    keys. A kernel may also be a suite's entry, such as `{"source": "k.c", "call": "k(x, out)"}`.
    Raises KernelFailed if a kernel fails or none can run, unless `check` is false.
    """
    result = Result(suites.run(suite_of(kernels, args, name, **keys), json=json))
    if check and (result.report["failed"] or result.report["skipped"]):
        raise KernelFailed(result)
    return result

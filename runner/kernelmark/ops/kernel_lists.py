"""Short ways for a built-in operation to list its kernels."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any

from kernelmark.model.kernel import Kernel, Native, Peer
from kernelmark.model.values import name_parts


def native(op: str, *names: str, **traits: Any) -> tuple[Kernel, ...]:
    """Built-in kernels by their full names, such as `cpu.tuned`. `gpu.` is CUDA and HIP alike."""
    parts = (name.partition(".") for name in names)
    return tuple(
        Kernel(f"{backend}.{variant}", backend, Native(op, variant), **traits)
        for prefix, _, variant in parts
        for backend in (("cuda", "hip") if prefix == "gpu" else (prefix,))
    )


def sized_variant(variant: str, name: str, size: int) -> str:
    """How a back end knows one size of a kernel."""
    return "/".join((variant, *name_parts({name: size})))


def at_sizes(kernels: Sequence[Kernel], name: str, sizes: Sequence[int]) -> tuple[Kernel, ...]:
    """Each native kernel once for each size."""

    def sized(code: Native, size: int) -> Native:
        return Native(code.op, sized_variant(code.variant, name, size), {name: size})

    return tuple(
        dataclasses.replace(kernel, code=sized(kernel.code, size))
        for kernel in kernels
        if isinstance(kernel.code, Native)
        for size in sizes
    )


def peer(
    name: str, arrays: str, build: Callable[[Any], Callable[..., object]], **traits: Any
) -> Kernel:
    backend = name.partition(".")[0]
    return Kernel(name, backend, Peer(arrays, build), threaded=arrays == "torch", **traits)

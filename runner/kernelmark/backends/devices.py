"""Choosing among a back end's devices."""

import os
from collections.abc import Sequence

from kernelmark.model.case import Device

EVERY_DEVICE = "all"


def find(device: Device, names: Sequence[str]) -> int | None:
    """The index of the first device that fits."""
    if isinstance(device, int):
        return device if device < len(names) else None
    return next((index for index, name in enumerate(names) if device in name.lower()), None)


def listing(names: Sequence[str]) -> str:
    return "; ".join(f"{index}: {name}" for index, name in enumerate(names))


def gpu_names() -> tuple[str, ...]:
    """The GPUs that CUDA or HIP lets this process see."""
    try:
        from cupy.cuda import runtime

        indices = range(runtime.getDeviceCount())
        return tuple(runtime.getDeviceProperties(index)["name"].decode() for index in indices)
    except (ImportError, RuntimeError):
        return ()


def only_gpu(index: int) -> dict[str, str]:
    """Variables that hide the other GPUs, from users' kernels and their libraries too."""
    # HIP obeys CUDA's variable, unless its own is set.
    lists = {name: os.environ.get(name) for name in ("CUDA_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES")}
    narrowed = {
        name: "".join(visible.split(",")[index : index + 1])
        for name, visible in lists.items()
        if visible
    }
    return {"CUDA_VISIBLE_DEVICES": str(index)} | narrowed

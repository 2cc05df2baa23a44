"""Running minima and maxima within waves of 32."""

import math

import numpy as np

from kernelmark.kernels.launch import Launch
from kernelmark.model import values
from kernelmark.model.dtypes import DType
from kernelmark.model.formats import Array

WAVE = 32
WAVE_DTYPES: dict[str, DType] = {
    **{name: np.dtype(name) for bits in (8, 16, 32, 64) for name in (f"int{bits}", f"uint{bits}")},
    **{f"fp{bits}": np.dtype(f"float{bits}") for bits in (16, 32, 64)},
}
read_function = values.Choice("min", "max")


def wave_ints(shape: tuple[int, ...], dtype: DType, fn: str, exclusive: bool) -> tuple[int, ...]:
    kind, is_max = "iuf".index(dtype.kind), int(read_function(fn) == "max")
    return shape[0], math.prod(shape[1:]), dtype.itemsize, kind, is_max, int(exclusive)


def _check_partitions(masks: Array) -> None:
    launch = Launch(masks)
    first_bad = launch.write(None, "the verdict", WAVE_DTYPES["int64"], ())
    first_bad[...] = -1
    launch.run("check_masks", None, None, (launch.size,))
    if (index := int(first_bad)) >= 0:
        raise ValueError(
            f"masks form no partition at index {index}: a mask must hold its own lane, and every "
            "lane that it holds must have the same mask"
        )


def wave_prefix(
    x: Array,
    fn: str,
    exclusive: bool = False,
    masks: Array = None,
    *,
    out: Array = None,
    kernel: str | None = None,
    threads: int | None = None,
) -> Array:
    """The running `min` or `max` along the first axis, starting afresh every 32 elements.

    `masks` holds one uint32 for each element: the lanes of its wave that are in its partition.
    """
    launch = Launch(x)
    if not isinstance(launch.dtype, np.dtype) or launch.dtype not in WAVE_DTYPES.values():
        raise TypeError(f"x must be of one of {', '.join(WAVE_DTYPES)}, not {launch.dtype}")
    if not launch.shape:
        raise ValueError("x must have at least one dimension")
    ints = wave_ints(launch.shape, launch.dtype, fn, exclusive)
    if masks is not None:
        launch.read(masks, "masks", WAVE_DTYPES["uint32"], (launch.shape[0],))
        _check_partitions(masks)
    out = launch.write(out, "out", launch.dtype, launch.shape)
    launch.run("wave_prefix", kernel, threads, ints)
    return out

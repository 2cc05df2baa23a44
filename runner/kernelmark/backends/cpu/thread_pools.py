"""The thread pools of the libraries that Python kernels use."""

import functools
import os
import sys
from typing import Any

# Numba, Rayon, TBB and most others also size their pools by the process's CPU affinity.
_VARIABLES = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "BLIS_NUM_THREADS",
    "NUMBA_NUM_THREADS",
    "NUMEXPR_NUM_THREADS",
    "RAYON_NUM_THREADS",
    "POLARS_MAX_THREADS",
)

_sizes = {"numpy": 0, "torch": 0}


@functools.cache
def blas_controller() -> Any:
    """Finding the libraries is slow, so a template does it for all its workers."""
    import threadpoolctl

    return threadpoolctl.ThreadpoolController().select(user_api="blas")


def size_future_pools(threads: int) -> None:
    os.environ.update(dict.fromkeys(_VARIABLES, str(threads)))


def resize(threads: int) -> None:
    """Resizing is slow, so it is done only on a change."""
    if _sizes["numpy"] != threads:
        _sizes["numpy"] = threads
        blas_controller().limit(limits=threads)
    if _sizes["torch"] != threads and (torch := sys.modules.get("torch")):
        _sizes["torch"] = threads
        torch.set_num_threads(threads)

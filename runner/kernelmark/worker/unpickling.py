"""Making again, in a worker, what `api/pickling.py` has taken apart."""

import importlib
import linecache
import pickle
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from kernelmark.model.formats import Array
from kernelmark.model.kernel import Pickled
from kernelmark.model.signature import Tensor
from kernelmark.ops import libraries


def load(pickled: Pickled) -> Any:
    for file, lines in pickled.sources.items():
        if lines:
            linecache.cache[file] = (sum(map(len, lines)), None, lines, file)
    return pickle.loads(pickled.content)


def with_strides(values: Array, tensor: Tensor) -> Array:
    xp = np if isinstance(values, np.ndarray) else importlib.import_module("cupy")
    view = libraries.strided(xp.zeros(tensor.span, values.dtype), tensor)
    view[...] = values
    return view


def triton_kernel(function: Callable[..., object]) -> Any:
    return importlib.import_module("triton").jit(function)


def compiled(function: Callable[..., object], options: Mapping[str, Any]) -> Any:
    return importlib.import_module("torch").compile(function, **options)

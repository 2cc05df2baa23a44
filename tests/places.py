"""Moving test data to each array library and back."""

import functools
import importlib

import ml_dtypes
import numpy as np
import pytest

from kernelmark.engine.supervisor import Supervisor
from kernelmark.kernels import Quantized

BF16 = np.dtype(ml_dtypes.bfloat16)


@functools.cache
def inventory(backend):
    with Supervisor() as supervisor:
        return supervisor.inventory(backend)


def gpu_obstacle():
    return inventory("cuda").obstacle


class Place:
    backend = "cpu"

    def put(self, array, offset=0):
        """A copy that starts `offset` elements after an aligned address."""
        if isinstance(array, Quantized):
            scales = None if array.scales is None else self.put(array.scales, offset)
            return Quantized(self.put(array.codes, offset), scales, array.format, array.shape)
        padded = np.concatenate((np.zeros(offset, array.dtype), array.ravel()))
        return self._upload(padded)[offset:].reshape(array.shape)

    def get(self, array):
        if isinstance(array, Quantized):
            scales = None if array.scales is None else self._download(array.scales)
            return Quantized(self._download(array.codes), scales, array.format, array.shape)
        return self._download(array)

    def variants(self, op):
        """The names of the native kernels that can run here."""
        natives = inventory(self.backend).natives.items()
        return [f"{self.backend}.{v}" for (o, v), at in natives if o == op and isinstance(at, int)]


class Numpy(Place):
    xp = np
    _upload = _download = staticmethod(np.asarray)


class Cupy(Place):
    backend = "cuda"

    def __init__(self):
        self.xp = importlib.import_module("cupy")
        self._upload, self._download = self.xp.asarray, self.xp.asnumpy


class Torch(Place):
    def __init__(self, backend="cpu"):
        self.backend, self.xp = backend, pytest.importorskip("torch")

    def _upload(self, array):
        if array.dtype == BF16:
            return self._upload(array.view(np.int16)).view(self.xp.bfloat16)
        return self.xp.from_numpy(array).to(self.backend)

    def _download(self, tensor):
        if tensor.dtype == self.xp.bfloat16:
            return self._download(tensor.view(self.xp.int16)).view(BF16)
        return tensor.cpu().numpy()


CPU_PLACES = {"numpy": Numpy, "torch": Torch}
GPU_PLACES = {"cupy": Cupy, "torch.cuda": functools.partial(Torch, "cuda")}

# Every length around a vector, a warp, a block and the point at which threads are used.
LENGTHS = sorted(
    {*range(70)}
    | {edge + step for edge in (128, 256, 512, 1024, 2048, 8192, 98304) for step in (-1, 0, 1)}
)

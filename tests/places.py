"""Moving test data to each array library and back."""

import functools
import importlib
import importlib.util

import ml_dtypes
import numpy as np
import pytest

from kernelmark.kernels import Quantized, launch
from kernelmark.kernels.libraries import LIBRARY_OF, NumpyLibrary
from kernelmark.system.hip_build import HIP_BUILD
from kernelmark.worker.pool import Pool

BF16 = np.dtype(ml_dtypes.bfloat16)


@functools.cache
def inventory(backend):
    with Pool() as pool:
        return pool.inventory(backend)


def gpu_obstacle(backend="cuda"):
    return inventory(backend).unavailable


class Place:
    def __init__(self, backend="cpu"):
        self.backend = backend

    def take_over(self, monkeypatch):
        """Makes this back end's kernels the ones that this place's arrays get by default."""
        find = launch._find_kernel

        def find_by_full_name(op, name, home):
            if home != "cpu" and "." not in (name or ""):
                name = f"hip.{name or 'tuned'}"
            return find(op, name, home)

        if self.backend == "hip":
            monkeypatch.setattr(launch, "_find_kernel", find_by_full_name)

    def natives(self):
        return inventory(self.backend).natives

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
        natives = self.natives().items()
        return [f"{self.backend}.{v}" for (o, v), at in natives if o == op and isinstance(at, int)]


class Numpy(Place):
    xp = np
    _upload = _download = staticmethod(np.asarray)


class Cupy(Place):
    def __init__(self, backend):
        self.backend, self.xp = backend, importlib.import_module("cupy")
        self._upload, self._download = self.xp.asarray, self.xp.asnumpy


class Torch(Place):
    def __init__(self, backend):
        self.backend, self.xp = backend, pytest.importorskip("torch")

    def _upload(self, array):
        if array.dtype == BF16:
            return self._upload(array.view(np.int16)).view(self.xp.bfloat16)
        return self.xp.from_numpy(array).to("cpu" if self.backend == "cpu" else "cuda")

    def _download(self, tensor):
        if tensor.dtype == self.xp.bfloat16:
            return self._download(tensor.view(self.xp.int16)).view(BF16)
        return tensor.cpu().numpy()


class EmulatedArray(np.ndarray):
    pass


class EmulatedLibrary(NumpyLibrary):
    gpu_backend = "emu"

    def inspect(self, array):
        return (*super().inspect(array)[:3], 0)

    def empty(self, shape, dtype, device):
        return np.empty(shape, dtype).view(EmulatedArray)


LIBRARY_OF[EmulatedArray] = EmulatedLibrary()


class Emulated(Place):
    """The device code for AMD's GPUs, run on the host as waves of 64 lanes."""

    _download = staticmethod(np.asarray)

    def __init__(self, backend):
        self.backend, self._module = backend, importlib.import_module("emulated_hip")

    def _upload(self, array):
        return array.view(EmulatedArray)

    def take_over(self, monkeypatch):
        monkeypatch.setattr(launch, "_gpu_module", lambda backend: self._module)

    def natives(self):
        return self._module.KERNELS


GPU_BACKENDS = ["cuda", "hip"] if HIP_BUILD else ["cuda"]
# Each is a kind of array, and the back end whose kernels it gets.
DEVICES = [(Numpy, "cpu"), *((Cupy, backend) for backend in GPU_BACKENDS)]
if importlib.util.find_spec("emulated_hip"):
    DEVICES.append((Emulated, "emu"))
LIBRARIES = [*DEVICES, *((Torch, backend) for backend in ("cpu", *GPU_BACKENDS))]

# Every length around a vector, a warp, a block and the point at which threads are used.
LENGTHS = sorted(
    {*range(70)}
    | {edge + step for edge in (128, 256, 512, 1024, 2048, 8192, 98304) for step in (-1, 0, 1)}
)

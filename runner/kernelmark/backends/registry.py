"""The back ends, by name."""

from kernelmark.backends.base import Backend
from kernelmark.backends.cpu.backend import CpuBackend
from kernelmark.backends.gpu.cuda import CudaBackend
from kernelmark.backends.gpu.hip import HipBackend
from kernelmark.backends.offload.device_library import OmpBackend, SyclBackend
from kernelmark.backends.offload.opencl import OpenclBackend

BACKENDS: dict[str, type[Backend]] = {
    "cpu": CpuBackend,
    "cuda": CudaBackend,
    "hip": HipBackend,
    "opencl": OpenclBackend,
    "sycl": SyclBackend,
    "omp": OmpBackend,
}

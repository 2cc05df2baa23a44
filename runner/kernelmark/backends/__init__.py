"""Where arrays live, and how a kernel is launched and timed there."""

from kernelmark.backends.base import Backend
from kernelmark.backends.cpu import CpuBackend
from kernelmark.backends.cuda import CudaBackend
from kernelmark.backends.device_library import OmpBackend, SyclBackend
from kernelmark.backends.hip import HipBackend
from kernelmark.backends.opencl import OpenclBackend

BACKENDS: dict[str, type[Backend]] = {
    "cpu": CpuBackend,
    "cuda": CudaBackend,
    "hip": HipBackend,
    "opencl": OpenclBackend,
    "sycl": SyclBackend,
    "omp": OmpBackend,
}

"""The GPU kernels built as HIP."""

from kernelmark.backends.cuda import CudaBackend


class HipBackend(CudaBackend):
    module_name = "kernelmark._hip"
    not_built = "built without HIP; docs/backends.md says how to build it"

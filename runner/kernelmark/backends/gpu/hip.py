"""The GPU kernels built as HIP, for AMD's GPUs or on HIP's NVIDIA platform."""

from typing import Any

from kernelmark.backends.gpu.cuda import CudaBackend
from kernelmark.model.errors import Unavailable
from kernelmark.system.hip_build import AMD_BUILD


class HipBackend(CudaBackend):
    name = "hip"
    maker = "AMD" if AMD_BUILD else "NVIDIA"

    def _describe_device(self) -> dict[str, Any]:
        device = super()._describe_device()
        if AMD_BUILD:
            # Features follow a colon, as in gfx90a:sramecc+:xnack-.
            needed, *built = (
                name.partition(":")[0] for name in (device["target"], *AMD_BUILD.architectures)
            )
            if needed not in built:
                raise Unavailable(
                    f"built for {', '.join(built)}; install again with HIPARCHS={needed}"
                )
        return device

    def _cupy_remedy(self, runtime_version: int) -> str:
        if AMD_BUILD:
            return f"install its build for ROCm {self._show_version(runtime_version)}"
        return "install its build for CUDA"

    def _show_version(self, number: int) -> str:
        if AMD_BUILD:
            return f"{number // 10**7}.{number // 10**5 % 100}"
        return super()._show_version(number)

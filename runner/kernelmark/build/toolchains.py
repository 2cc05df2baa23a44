"""The compiler for each kind of source file."""

import os
import shlex
import shutil
from typing import NamedTuple

from kernelmark.build.architectures import NATIVE
from kernelmark.model.kernel import UserSource
from kernelmark.system.hip_build import HIP_BUILD, HipBuild


class Toolchain(NamedTuple):
    variable: str
    default: str
    flags: tuple[str, ...]
    standard: str = "-std=c++17"

    def command(self) -> list[str]:
        return shlex.split(os.environ.get(self.variable) or self.default)

    @property
    def verbose(self) -> tuple[str, ...]:
        """The flags that make it print the programs that it runs and the paths that they try."""
        if self.variable == "CUDACXX":
            return ("-v", "-Xcompiler=-v", "-Xlinker=--verbose,--trace")
        return ("-v", "-Wl,--verbose,--trace")


# Visible inline variables would be shared by all of an entry's variants, whatever their `defines`.
_HOST_FLAGS = ("-fPIC", "-fvisibility=hidden")
# A loop's speed depends on its place in a cache line, which must not shift with the code before it.
_CPU_FLAGS = (*_HOST_FLAGS, "-falign-functions=64", "-fopenmp")
_NVCC_FLAGS = (NATIVE, f"-Xcompiler={','.join(_HOST_FLAGS)}")


def _hip_toolchain(built: HipBuild | None) -> Toolchain:
    """Where there is a `hip` back end, its compiler and headers."""
    # On its NVIDIA platform, HIP is headers over CUDA, and its streams are CUDA's.
    # They call much that CUDA has deprecated, and the warnings would bury the user's own errors.
    on_nvidia = (*_NVCC_FLAGS, "-x=cu", "-D__HIP_PLATFORM_NVIDIA__", "-Wno-deprecated-declarations")
    if built is None:
        return Toolchain("CUDACXX", "nvcc", on_nvidia)
    compiler, flags = shlex.quote(built.compiler), (*built.flags, f"-I{built.root}/include")
    if built.platform == "nvidia":
        return Toolchain("CUDACXX", compiler, (*on_nvidia, *flags))
    targets = (f"--offload-arch={name}" for name in built.architectures)
    linking = (*_HOST_FLAGS, f"-L{built.root}/lib", f"-Wl,-rpath,{built.root}/lib")
    return Toolchain("HIPCXX", compiler, (*flags, *targets, *linking))


TOOLCHAINS = {
    **dict.fromkeys(
        (".cpp", ".cc", ".cxx"),
        Toolchain("CXX", "c++", (*_CPU_FLAGS, "-Wl,--no-undefined")),
    ),
    ".c": Toolchain(
        "CC",
        "cc",
        (*_CPU_FLAGS, "-Wl,--no-undefined,--no-as-needed", "-lm"),
        "-std=gnu17",
    ),
    ".cu": Toolchain("CUDACXX", "nvcc", _NVCC_FLAGS),
    ".hip": _hip_toolchain(HIP_BUILD),
}


def missing_compiler(source: UserSource) -> str | None:
    toolchain = TOOLCHAINS[source.language]
    if shutil.which(program := toolchain.command()[0]):
        return None
    return f"there is no {program} to compile it; put it on the PATH, or set {toolchain.variable}"

"""The BLAS and its kin that this process has loaded, and the variables that steer them."""

import contextlib
import ctypes
import os
import re
import sys
from pathlib import Path

# These take away the library's own choice of code for the hardware.
FORCING_VARIABLES = (
    *("OPENBLAS_CORETYPE", "BLIS_ARCH_TYPE", "MKL_CBWR", "MKL_ENABLE_INSTRUCTIONS"),
    *("ONEDNN_MAX_CPU_ISA", "DNNL_MAX_CPU_ISA", "ATEN_CPU_CAPABILITY", "NPY_DISABLE_CPU_FEATURES"),
    *("NVIDIA_TF32_OVERRIDE", "TORCH_ALLOW_TF32_CUBLAS_OVERRIDE", "KERNELMARK_ISA"),
)
# Triton's are named one by one, since an inference server of that name keeps addresses in others.
_STEERING = re.compile(
    "(OPENBLAS|GOTO|BLIS|MKL|FLEXIBLAS|ONEDNN|DNNL|CUBLAS|CUBLASLT|CUDNN|TORCH_CUDNN|TORCH_BLAS)_.*"
    "|NPY_ENABLE_CPU_FEATURES|CUPY_TF32|CUPY_ACCELERATORS|PYTORCH_TUNABLEOP_ENABLED"
    "|TRITON_(INTERPRET|DEBUG|F32_DEFAULT|DEFAULT_FP_FUSION|OVERRIDE_ARCH|PTXAS_PATH)"
)
_NVIDIA_LIBRARY = re.compile(rb"/.*/lib(cublas|cudnn)(?:-\w+)?\.so[.\d]*$", re.MULTILINE)
_BLAS_NAMES = {"openblas": "OpenBLAS", "mkl": "MKL", "blis": "BLIS", "flexiblas": "FlexiBLAS"}


def steering_variables() -> dict[str, str]:
    names = (n for n in sorted(os.environ) if n in FORCING_VARIABLES or _STEERING.fullmatch(n))
    return {name: os.environ[name].encode(errors="replace").decode() for name in names}


def _blas() -> list[str]:
    import threadpoolctl

    found = [
        f"{_BLAS_NAMES.get(info['internal_api'], info['internal_api'])} {info['version']}"
        + (f" ({kernels} kernels)" if (kernels := info.get("architecture")) else "")
        for info in threadpoolctl.threadpool_info()
        if info["user_api"] == "blas"
    ]
    # torch has its own linked in, where threadpoolctl cannot see it.
    if torch := sys.modules.get("torch"):
        built = re.findall(r"Math Kernel Library Version ([\d.]+)", torch.__config__.show())
        found += [f"MKL {version} (in torch)" for version in built]
    return found


def _nvidia_version(library: str, path: str) -> str:
    get_property, parts = ctypes.CDLL(path)[f"{library}GetProperty"], []
    for major_minor_or_patch in range(3):
        get_property(major_minor_or_patch, ctypes.byref(value := ctypes.c_int()))
        parts.append(str(value.value))
    return ".".join(parts)


def loaded() -> dict[str, list[str]]:
    """By their keys in a report's context.

    Only for workers: threadpoolctl sets a variable, after which no template would fit the run.
    """
    found = {"blas": _blas()}
    maps = Path("/proc/self/maps").read_bytes()
    matches = _NVIDIA_LIBRARY.finditer(maps) if b"/libcu" in maps else ()
    for path, library in {os.fsdecode(match[0]): match[1].decode() for match in matches}.items():
        with contextlib.suppress(OSError, AttributeError):
            found.setdefault(f"{library}_version", []).append(_nvidia_version(library, path))
    if version := getattr(sys.modules.get("triton"), "__version__", None):
        found["triton_version"] = [version]
    return found


def add_to(context: dict[str, object], libraries: dict[str, list[str]]) -> None:
    """Several processes of a run may each have loaded another."""
    for key, names in libraries.items():
        known = str(context.get(key, "")).split("; ")
        if joined := "; ".join(filter(None, dict.fromkeys((*known, *names)))):
            context[key] = joined

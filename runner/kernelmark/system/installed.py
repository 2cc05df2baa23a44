"""The files that come with the package."""

import os
from pathlib import Path

from kernelmark import _core
from kernelmark.model.errors import UsageError

# The build installs its data beside the compiled module, wherever the Python files are.
_DATA = Path(_core.__file__).parent / "data"

GPU_NOT_BUILT = {
    "cuda": "built without CUDA; put nvcc on the PATH and install again",
    "hip": "built without HIP; install ROCm, then this again with KERNELMARK_HIP=amd",
}


def cache_folder() -> Path:
    """For builds and other things that can be made again. It may not exist yet."""
    home = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    return Path(os.environ.get("KERNELMARK_CACHE") or Path(home, "kernelmark")).resolve()


def include_folder() -> Path:
    """Where kernelmark.h is."""
    return _DATA


def opencl_source(name: str) -> str:
    return (_DATA / "opencl" / name).read_text()


def device_library(backend: str) -> Path:
    """It exists if the back end was built."""
    return _DATA / f"libkernelmark_{backend}.so"


def counting_malloc() -> Path:
    return _DATA / "libkernelmark_allocations.so"


def runtime_folder(backend: str) -> str | None:
    """Where the back end's libraries were at build time, if they must come before the system's."""
    record = _DATA / f"{backend}-runtime.txt"
    return record.read_text().strip() if record.exists() else None


def write_shipped_suite(path: Path) -> None:
    content = (_DATA / "suites.yaml").read_bytes()
    try:
        with path.open("xb") as file:
            file.write(content)
    except FileExistsError:
        raise UsageError(f"{path} exists already, and was left as it is") from None
    except OSError as error:
        raise UsageError(f"cannot write {path}: {error.strerror}") from None

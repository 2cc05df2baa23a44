"""Building a user's source file into a shared library, unless the cache has it."""

import hashlib
import json
import os
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from kernelmark.model.case import UserSource
from kernelmark.system.hip_build import HIP_BUILD, HipBuild
from kernelmark.system.installed import include_folder
from kernelmark.worker import redirect

# Variables that change what a compiler reads or does.
_VARIABLES = (
    "CPATH",
    "CPLUS_INCLUDE_PATH",
    "LIBRARY_PATH",
    "NVCC_APPEND_FLAGS",
    "NVCC_CCBIN",
    "NVCC_PREPEND_FLAGS",
)


class Toolchain(NamedTuple):
    backend: str
    variable: str
    default: str
    flags: tuple[str, ...]

    def command(self) -> list[str]:
        return shlex.split(os.environ.get(self.variable) or self.default)


# Visible inline variables would be shared by all of a worker's kernels, whatever their `defines`.
_HOST_FLAGS = ("-fPIC", "-fvisibility=hidden")
_NVCC_FLAGS = ("-arch=native", f"-Xcompiler={','.join(_HOST_FLAGS)}")


def _hip_toolchain(built: HipBuild | None) -> Toolchain:
    """Where there is a `hip` back end, its compiler and headers."""
    # On its NVIDIA platform, HIP is headers over CUDA, and its streams are CUDA's.
    # They call much that CUDA has deprecated, and the warnings would bury the user's own errors.
    on_nvidia = (*_NVCC_FLAGS, "-x=cu", "-D__HIP_PLATFORM_NVIDIA__", "-Wno-deprecated-declarations")
    if built is None:
        return Toolchain("cuda", "CUDACXX", "nvcc", on_nvidia)
    compiler, flags = shlex.quote(built.compiler), (*built.flags, f"-I{built.root}/include")
    if built.platform == "nvidia":
        return Toolchain("cuda", "CUDACXX", compiler, (*on_nvidia, *flags))
    targets = (f"--offload-arch={name}" for name in built.architectures)
    linking = (*_HOST_FLAGS, f"-L{built.root}/lib", f"-Wl,-rpath,{built.root}/lib")
    return Toolchain("hip", "HIPCXX", compiler, (*flags, *targets, *linking))


TOOLCHAINS = {
    **dict.fromkeys(
        (".cpp", ".cc", ".cxx"),
        Toolchain("cpu", "CXX", "c++", (*_HOST_FLAGS, "-fopenmp", "-Wl,--no-undefined")),
    ),
    ".cu": Toolchain("cuda", "CUDACXX", "nvcc", _NVCC_FLAGS),
    ".hip": _hip_toolchain(HIP_BUILD),
}


class CompileError(Exception):
    """Holds what the compiler said."""


def missing_compiler(source: UserSource) -> str | None:
    toolchain = TOOLCHAINS[source.path.suffix]
    if shutil.which(program := toolchain.command()[0]):
        return None
    return f"there is no {program} to compile it; put it on the PATH, or set {toolchain.variable}"


def _cache_folder() -> Path:
    home = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    folder = Path(os.environ.get("KERNELMARK_CACHE") or Path(home, "kernelmark")).resolve()
    folder.mkdir(parents=True, exist_ok=True, mode=0o700)
    return folder


def _digest(recipe: object, files: Iterable[Path] = ()) -> str:
    digest = hashlib.sha256(repr(recipe).encode())
    for file in files:
        digest.update(hashlib.sha256(file.read_bytes()).digest() if file.is_file() else b"missing")
    return digest.hexdigest()[:32]


def _run(command: list[str], folder: Path) -> str:
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
    if done.returncode != 0:
        raise CompileError((done.stderr or done.stdout).strip() or f"{command[0]} failed")
    return done.stdout


def _files_read(command: list[str], folder: Path) -> list[Path]:
    """Sources and all their includes, and any other file that a flag names."""
    rules = _run([*command, "-M"], folder).replace("\\\n", " ").replace("$$", "$")
    words = shlex.shlex(rules, posix=True)
    words.whitespace_split, words.quotes, words.commenters = True, "", ""
    # Unlike Path.is_file, this takes a flag that is too long to be a file's name.
    return sorted(filter(os.path.isfile, {folder / word for word in (*words, *command[1:])}))


def build(source: UserSource, architecture: str) -> Path:
    """`architecture` names the hardware that flags such as -march=native would see."""
    toolchain, folder, cache = TOOLCHAINS[source.path.suffix], source.folder, _cache_folder()
    compiler = toolchain.command()
    defines = (f"-D{name}={value}" for name, value in source.defines.items())
    command = [*compiler, "-std=c++17", "-O3", *toolchain.flags, f"-I{include_folder()}", *defines]
    command += [str(source.path), *source.flags]
    environment = [os.environ.get(name) for name in _VARIABLES]
    version = _run([*compiler, "--version"], folder)
    recipe = (command, str(folder), version, environment, architecture)

    # The list of files that the last build read spares a run of the preprocessor.
    listing = cache / f"{_digest(recipe)}.json"
    if listing.exists():
        library = cache / f"{_digest(recipe, map(Path, json.loads(listing.read_bytes())))}.so"
        if library.exists():
            return library
    files = _files_read(command, folder)
    redirect.check_includes(files)
    library = cache / f"{_digest(recipe, files)}.so"
    with tempfile.TemporaryDirectory(dir=cache) as scratch:
        built, listed = Path(scratch, "kernel.so"), Path(scratch, "files.json")
        _run([*command, "-shared", "-o", str(built)], folder)
        if library.stem != _digest(recipe, files):
            raise CompileError(f"{source.path.name} or an include changed while it was compiled")
        listed.write_text(json.dumps([str(file) for file in files]))
        built.replace(library)
        listed.replace(listing)
    return library

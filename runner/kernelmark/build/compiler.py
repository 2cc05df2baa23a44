"""Building a user's source file into a shared library, unless the cache has it."""

import functools
import itertools
import os
import re
import shutil
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from kernelmark.build import architectures, cache
from kernelmark.build.cache import Product
from kernelmark.build.inputs import Inputs, find_inputs, listing_command, sources_in
from kernelmark.build.toolchains import TOOLCHAINS, Toolchain
from kernelmark.model.errors import CaseFailed
from kernelmark.model.kernel import UserSource
from kernelmark.system import scratch
from kernelmark.system.installed import include_folder

__all__ = ["Compiler", "Product"]

# Variables that change what a compiler reads or does.
_VARIABLES = (
    "CCC_OVERRIDE_OPTIONS",
    "COMPILER_PATH",
    "CPATH",
    "CPLUS_INCLUDE_PATH",
    "C_INCLUDE_PATH",
    "GCC_EXEC_PREFIX",
    "HIPCC_COMPILE_FLAGS_APPEND",
    "HIPCC_LINK_FLAGS_APPEND",
    "LD_RUN_PATH",
    "LIBRARY_PATH",
    "NVCC_APPEND_FLAGS",
    "NVCC_CCBIN",
    "NVCC_PREPEND_FLAGS",
)
# What a compiler, or a script that stands for one, may look for on the PATH.
_HELPERS = ("as", "ld", "gcc", "g++")
_LIBRARY_FOLDER = re.compile(r"-L(.+)|(?!-)(.*/)?[^/]+\.so(?:\.\d+)*")
_DRY_RUN = ("-dryrun", "-c", "-x=cu", os.devnull)


def _library_search(source: UserSource) -> Iterator[str]:
    """The flags by which a shared library is found, when it is loaded, where it was linked from."""
    words = (f"{a}{b}" if a == "-L" else b for a, b in itertools.pairwise(("", *source.flags)))
    for match in filter(None, map(_LIBRARY_FOLDER.fullmatch, words)):
        # A stub only stands in for a driver while linking.
        if (folder := source.folder / (match[1] or match[2] or "")).name != "stubs":
            yield from ("-Xlinker", f"-rpath={folder}")


def _command(source: UserSource, toolchain: Toolchain) -> list[str]:
    """All but the output. The cache is keyed on it."""
    defines = (f"-D{name}={value}" for name, value in source.defines.items())
    usual = (toolchain.standard, "-O3", *toolchain.flags, f"-I{include_folder()}")
    given = (str(source.path), *source.flags)
    return [*toolchain.command(), *usual, *defines, *given, *_library_search(source)]


class Compiler:
    """For one run and one device."""

    def __init__(self, architecture: str, variables: Mapping[str, str] | None = None) -> None:
        """`architecture` names the hardware that flags such as -march=native would see."""
        self._architecture = architecture
        self._environment = {**os.environ, **(variables or {})}
        self._version = functools.cache(lambda *command: self._run([*command, "--version"], None))
        self._find = functools.cache(shutil.which)
        self._dry_run = functools.cache(
            lambda *nvcc: self._run([*nvcc, architectures.NATIVE, *_DRY_RUN], None)[1]
        )
        self._lock = threading.Lock()

    def _run(self, command: Sequence[str], folder: Path | None, **more: str) -> tuple[str, str]:
        """Gives standard output and standard error."""
        done = subprocess.run(
            command,
            cwd=folder,
            env=self._environment | more,
            stdin=subprocess.DEVNULL,
            capture_output=True,
        )
        output, errors = os.fsdecode(done.stdout), os.fsdecode(done.stderr)
        if done.returncode != 0:
            raise CaseFailed("error", (errors or output).strip() or f"{command[0]} failed")
        return output, errors

    def _resolved(self, command: list[str], toolchain: Toolchain) -> list[str]:
        def native() -> list[str]:
            # Once, since nvcc starts the GPU's driver to find out.
            with self._lock:
                return architectures.native_flags(self._dry_run(*toolchain.command()))

        return architectures.resolved(command, native)

    def can_preprocess(self, source: UserSource) -> bool:
        toolchain = TOOLCHAINS[source.path.suffix]
        try:
            command = self._resolved(_command(source, toolchain), toolchain)
            self._run(listing_command(command), source.folder)
        except CaseFailed:
            return False
        return True

    def build(self, source: UserSource) -> Product:
        """Raises CaseFailed with what the compiler said."""
        toolchain = TOOLCHAINS[source.path.suffix]
        command, compiler = _command(source, toolchain), toolchain.command()
        programs = list(filter(None, map(self._find, (*compiler, *_HELPERS))))
        variables = [self._environment.get(name) for name in _VARIABLES]
        tools = (programs, self._version(*compiler)[0], variables, self._architecture)
        entry = cache.Entry((command, source.folder, tools))
        if product := entry.find():
            return product
        started, command = time.time_ns(), self._resolved(command, toolchain)
        library, sources, log = self._compile(command, toolchain, source.folder)
        if cache.changed_since(started, sources):
            message = f"{source.path.name} or an include changed while it was compiled"
            raise CaseFailed("error", message)
        return entry.store(
            library, self._inputs([*command, *programs], source, sources, log), started
        )

    def _inputs(self, words: list[str], source: UserSource, sources: set[str], log: str) -> Inputs:
        # GCC does not mention a folder of LIBRARY_PATH that is yet to be made.
        folders = self._environment.get("LIBRARY_PATH", "").split(os.pathsep)
        return find_inputs([*words, *(f"-L{f}" for f in folders)], source.folder, sources, log)

    def _compile(
        self, command: list[str], toolchain: Toolchain, folder: Path
    ) -> tuple[bytes, set[str], str]:
        """Gives the library, the sources with their includes, and the tools' verbose log."""
        # A name of its own, since a killed run's compiler may still be writing to the old one.
        with scratch.folder("build") as parent, tempfile.TemporaryDirectory(dir=parent) as own:
            built = Path(own, "kernel.so")
            linking = [*command, "-shared", "-o", str(built)]
            rules, _ = self._run(listing_command(command), folder)
            try:
                log = self._run([*linking, *toolchain.verbose], folder, LANGUAGE="en")
            except CaseFailed:
                # Again, for a message that the log does not bury.
                self._run(linking, folder)
                raise
            return built.read_bytes(), sources_in(rules, folder), "\n".join(log)

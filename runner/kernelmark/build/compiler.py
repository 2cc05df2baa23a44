"""Building a user's source file into a shared library, unless the cache has it."""

import functools
import hashlib
import json
import os
import shlex
import subprocess
import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from kernelmark.build.toolchains import TOOLCHAINS
from kernelmark.model.errors import CaseFailed
from kernelmark.model.kernel import UserSource
from kernelmark.system.installed import cache_folder, include_folder

# Variables that change what a compiler reads or does.
_VARIABLES = (
    "CPATH",
    "CPLUS_INCLUDE_PATH",
    "LIBRARY_PATH",
    "NVCC_APPEND_FLAGS",
    "NVCC_CCBIN",
    "NVCC_PREPEND_FLAGS",
)


class Product(NamedTuple):
    library: Path
    files_read: dict[str, str]  # The digest of each.


def _digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:32]


def _digests(files: Iterable[str]) -> dict[str, str]:
    def digest(file: Path) -> str:
        return hashlib.sha256(file.read_bytes()).hexdigest() if file.is_file() else "missing"

    return {file: digest(Path(file)) for file in files}


class Compiler:
    """For one run and one device."""

    def __init__(self, architecture: str, variables: Mapping[str, str] | None = None) -> None:
        """`architecture` names the hardware that flags such as -march=native would see."""
        self._architecture = architecture
        self._environment = {**os.environ, **(variables or {})}
        self._version = functools.cache(lambda *command: self._run([*command, "--version"], None))

    def _run(self, command: list[str], folder: Path | None) -> str:
        done = subprocess.run(
            command,
            cwd=folder,
            env=self._environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
        )
        if done.returncode != 0:
            said = (done.stderr or done.stdout).strip()
            raise CaseFailed("error", said or f"{command[0]} failed")
        return done.stdout

    def _files_read(self, command: list[str], folder: Path) -> list[str]:
        """Sources and all their includes, and any other file that a flag names."""
        rules = self._run([*command, "-M"], folder).replace("\\\n", " ").replace("$$", "$")
        words = shlex.shlex(rules, posix=True)
        words.whitespace_split, words.quotes, words.commenters = True, "", ""
        # Unlike Path.is_file, this takes a flag that is too long to be a file's name.
        return sorted(filter(os.path.isfile, {str(folder / w) for w in (*words, *command[1:])}))

    def build(self, source: UserSource) -> Product:
        """Raises CaseFailed with what the compiler said."""
        toolchain, folder, cache = TOOLCHAINS[source.path.suffix], source.folder, cache_folder()
        cache.mkdir(parents=True, exist_ok=True, mode=0o700)
        compiler = toolchain.command()
        defines = (f"-D{name}={value}" for name, value in source.defines.items())
        command = [*compiler, toolchain.standard, "-O3", *toolchain.flags, f"-I{include_folder()}"]
        command += [*defines, str(source.path), *source.flags]
        variables = [self._environment.get(name) for name in _VARIABLES]
        recipe = (command, str(folder), self._version(*compiler), variables, self._architecture)

        # The list of files that the last build read spares a run of the preprocessor.
        listing = cache / f"{_digest(recipe)}.json"
        if listing.exists():
            read = _digests(json.loads(listing.read_bytes()))
            if (library := cache / f"{_digest(recipe, read)}.so").exists():
                return Product(library, read)
        read = _digests(self._files_read(command, folder))
        library = cache / f"{_digest(recipe, read)}.so"
        with tempfile.TemporaryDirectory(dir=cache) as scratch:
            built, listed = Path(scratch, "kernel.so"), Path(scratch, "files.json")
            self._run([*command, "-shared", "-o", str(built)], folder)
            if read != _digests(read):
                message = f"{source.path.name} or an include changed while it was compiled"
                raise CaseFailed("error", message)
            listed.write_text(json.dumps(list(read)))
            built.replace(library)
            listed.replace(listing)
        return Product(library, read)

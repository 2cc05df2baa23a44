"""The libraries that have been built, each under a digest of its recipe and all its inputs."""

# A hit looks at hundreds of paths, and pathlib would double its time.
# ruff: noqa: PTH116, PTH208

import contextlib
import json
import os
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

from kernelmark.build.inputs import Inputs
from kernelmark.system import digests, scratch
from kernelmark.system.installed import cache_folder

# File times are coarse, so a file this new could change again and keep its times.
_SETTLING_NANOSECONDS = 2 * 10**9
_CHECKSUM_BYTES = len(digests.of_bytes(b""))

# By path: a stamp that spares reading it while it stays the same, and the digest.
_States = dict[str, list[str]]


class Product(NamedTuple):
    library: Path  # Its name changes with anything that went into it.
    files_read: dict[str, str]  # The digest of each.
    symbol: str | None = None  # In a batch, that of one variant.


def _read(path: Path) -> bytes | None:
    """None if the file is missing or damaged."""
    with contextlib.suppress(OSError):
        whole = path.read_bytes()
        content = whole[:-_CHECKSUM_BYTES]
        if whole[-_CHECKSUM_BYTES:] == digests.of_bytes(content).encode():
            return content
    return None


def _write(path: Path, content: bytes) -> None:
    """With a checksum at the end, which the loader of a library never looks at."""
    with scratch.folder("entry") as folder:
        (draft := folder / path.name).write_bytes(content + digests.of_bytes(content).encode())
        draft.replace(path)


def _stamp(path: str) -> str:
    """Empty if it cannot be trusted. No program can set a file's ctime back."""
    try:
        status = os.stat(path)
    except OSError:
        return digests.MISSING
    if status.st_ctime_ns > time.time_ns() - _SETTLING_NANOSECONDS:
        return ""
    return f"{status.st_ino} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def _states(paths: Iterable[str], digest: Callable[[str], str], known: _States) -> _States:
    states = {}
    for path in paths:
        stamp, earlier = _stamp(path), known.get(path)
        states[path] = (
            earlier if stamp and earlier and earlier[0] == stamp else [stamp, digest(path)]
        )
    return states


class Entry:
    """That of one recipe: a command line, with all else that is known before it runs."""

    def __init__(self, recipe: object) -> None:
        self._recipe = digests.of_values(recipe)
        self._listing = cache_folder() / f"{self._recipe}.json"

    def _look(self, inputs: Inputs, known: _States) -> tuple[Product, _States]:
        """Gives the product that the inputs call for as they are now, which may not exist."""
        names = set(inputs.names)

        def digest_folder(folder: str) -> str:
            present: set[str] = set()
            with contextlib.suppress(OSError):
                present = names.intersection(os.listdir(folder))
            return digests.of_values(sorted(present))

        files = _states(inputs.files, digests.of_file, known)
        states = files | _states(inputs.folders, digest_folder, known)
        key = digests.of_values(self._recipe, inputs, [digest for _, digest in states.values()])
        read = {path: digest for path, (_, digest) in files.items()}
        return Product(self._listing.with_name(f"{key}.so"), read), states

    def _save_listing(self, inputs: Inputs, states: _States) -> None:
        _write(self._listing, json.dumps([inputs, states]).encode())

    def find(self) -> Product | None:
        if not (listing := _read(self._listing)):
            return None
        lists, known = json.loads(listing)
        product, states = self._look(inputs := Inputs(*lists), known)
        if not _read(product.library):
            return None
        if states != known:
            # This only saves time, and the cache may be read-only.
            with contextlib.suppress(OSError):
                self._save_listing(inputs, states)
        return product

    def store(self, library: bytes, inputs: Inputs, started: int) -> Product:
        """`started` is when the build began, in nanoseconds since the epoch."""
        product, states = self._look(inputs, {})
        # The build read another version of such a file, or wrote it, as it does a linker's map.
        if changed := changed_since(started, inputs.files):
            key = digests.of_values(self._recipe, started)
            read = {file: product.files_read[file] for file in inputs.files if file not in changed}
            product = Product(product.library.with_stem(key), read)
        _write(product.library, library)
        self._save_listing(inputs, states)
        return product


def changed_since(moment: int, files: Iterable[str]) -> list[str]:
    """Raises OSError. A time in the future comes from a file server whose clock is ahead."""
    return [file for file in files if moment < os.stat(file).st_ctime_ns <= time.time_ns()]

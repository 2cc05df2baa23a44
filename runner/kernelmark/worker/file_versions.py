"""Keeping a run to one version of each of the user's files, though they may be saved meanwhile.

The supervisor collects the version that any worker reads first, and tells the others. Python source
is then served from that copy. A library or a data file cannot be, so a later change fails the case.
"""

from __future__ import annotations

import builtins
import contextlib
import functools
import importlib.machinery
import importlib.util
import io
import linecache
import os
import re
import sys
import sysconfig
from collections.abc import Iterator
from pathlib import Path
from types import CodeType
from typing import Any

import xxhash

from kernelmark.model.errors import CaseFailed
from kernelmark.system import installed

# By path: the content of Python source, a digest of any other file, or None if a kernel writes it.
Versions = dict[str, bytes | str | None]

_MOST_HASHED_BYTES = 64 << 20
_SYSTEM_FOLDERS = (
    "/dev",
    "/etc",
    "/lib",
    "/lib64",
    "/proc",
    "/run",
    "/sys",
    "/usr/lib",
    "/var/lib",
)
_LIBRARY = re.compile(rb" r-xp [^/\n]*(/.*)")  # In a line of /proc/self/maps.

_known: Versions = {}
_new: Versions = {}
_is_loading = False
_open = io.open


def adopt(versions: Versions) -> None:
    _known.update(versions)


def take_new() -> Versions:
    taken = _new.copy()
    _new.clear()
    return taken


@functools.cache
def system_folders() -> tuple[str, ...]:
    pythons = (sysconfig.get_path("stdlib"), f"{sys.base_prefix}/lib", Path(__file__).parents[1])
    return tuple(f"{folder}/" for folder in (*_SYSTEM_FOLDERS, *pythons))


@functools.cache
def _cache_folder() -> str:
    return f"{installed.cache_folder()}/"


def _is_users(path: str) -> bool:
    is_installed = path.startswith(system_folders()) or "-packages/" in path
    return not (is_installed or path.startswith(_cache_folder()))


def source_of(path: str) -> bytes:
    if not isinstance(source := _known.get(path), bytes):
        with _open(path, "rb") as file:
            source = file.read()
        # A module that a kernel generates is whatever it was last written as.
        if _known.get(path, "") is not None:
            _known[path] = _new[path] = source
    return source


def _digest(path: str) -> str:
    if (status := Path(path).stat()).st_size > _MOST_HASHED_BYTES:
        return f"{status.st_size} bytes at {status.st_mtime_ns}"
    with _open(path, "rb") as file:
        return xxhash.xxh3_128_hexdigest(file.read())


def _check_unchanged(path: str) -> None:
    if isinstance(first := _known.get(path, ""), str) and Path(path).is_file():
        if not first:
            _known[path] = _new[path] = _digest(path)
        elif first != _digest(path):
            raise CaseFailed("error", changed_message(path))


def changed_message(path: str) -> str:
    return f"{path} changed during the run, which must use one version of it; run again"


def check_libraries() -> None:
    """Of those that are loaded. Raises CaseFailed."""
    with _open("/proc/self/maps", "rb") as maps:
        paths = set(map(os.fsdecode, _LIBRARY.findall(maps.read())))
    for path in filter(_is_users, paths):
        _check_unchanged(path)


@contextlib.contextmanager
def loading() -> Iterator[None]:
    """Files that are read in here are part of the kernel, such as CUDA source for CuPy."""
    global _is_loading
    _is_loading = True
    try:
        yield
    finally:
        _is_loading = False


def _watched_open(file: Any, mode: str = "r", *arguments: Any, **options: Any) -> Any:
    writes = not set(mode) <= set("rbt")
    if (writes or _is_loading) and not isinstance(file, int):
        path = os.path.realpath(os.fsdecode(file))
        if not writes:
            if _is_users(path):
                _check_unchanged(path)
        elif _known.get(path, "") is not None and _is_users(path):
            _known[path] = _new[path] = None
    return _open(file, mode, *arguments, **options)


def _has_fresh_bytecode(path: str, source: bytes) -> bool:
    """Python trusts bytecode by whole seconds, which could hide an edit made just after a run."""
    file, bytecode = Path(path), Path(importlib.util.cache_from_source(path))
    with contextlib.suppress(OSError), _open(path, "rb") as current:
        return bytecode.stat().st_mtime_ns > file.stat().st_mtime_ns and current.read() == source
    return False


@functools.cache
def install() -> None:
    """Before any user's code is imported."""
    usual_get_code = importlib.machinery.SourceFileLoader.get_code

    def get_code(loader: importlib.machinery.SourceFileLoader, name: str) -> CodeType | None:
        if not _is_users(path := os.path.realpath(loader.path)):
            return usual_get_code(loader, name)
        source = source_of(path)
        # Triton and tracebacks read the source through this. With no time, it is never read again.
        lines = importlib.util.decode_source(source).splitlines(keepends=True)
        linecache.cache[loader.path] = (len(source), None, lines, loader.path)
        if _has_fresh_bytecode(loader.path, source):
            return usual_get_code(loader, name)
        return loader.source_to_code(source, loader.path)

    importlib.machinery.SourceFileLoader.get_code = get_code  # type: ignore[method-assign,assignment]
    builtins.open = io.open = _watched_open
    # A kernel must leave no __pycache__ in the user's tree.
    sys.dont_write_bytecode = True

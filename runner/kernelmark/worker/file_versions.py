"""Keeping a run to one version of each of the user's files, though they may be saved meanwhile.

The supervisor collects the version that any worker reads first, and tells the others. Python source
is then served from that copy. A library or a data file cannot be, so a later change fails the case.
Each worker also reports all that it has loaded, so that a later run can tell what is out of date.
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

from kernelmark.model.errors import CaseFailed
from kernelmark.system import digests, installed

# By path: the content of Python source, a digest of any other file, or None if a kernel writes it.
Versions = dict[str, bytes | str | None]
# By path: the digest that the file had, as `digest` gives it.
Loaded = dict[str, str]

_SYSTEM_FOLDERS = ("/etc", "/lib", "/lib64", "/proc", "/sys", "/usr/lib", "/usr/lib64")
_LIBRARY = re.compile(rb" r-xp [^/\n]*(/.*)")  # In a line of /proc/self/maps.
_CHECKOUT = re.compile(r"(revisions/|scratch[^/]*/revision-)")
_COMPILER_CACHE = re.compile(r"/(\.cupy|\.nv|\.triton|__pycache__|torchinductor_[^/]*)/")

_known: Versions = {}
_new: Versions = {}
_noted: set[str] = set()
_loaded: Loaded = {}
_template_modules: set[str] = set()
_is_loading = False
_open = io.open


def adopt(versions: Versions) -> None:
    _known.update(versions)


def take_new() -> tuple[Versions, Loaded]:
    taken = _new.copy(), _loaded.copy()
    _new.clear()
    _loaded.clear()
    return taken


@functools.cache
def system_folders() -> tuple[str, ...]:
    pythons = (sysconfig.get_path("stdlib"), f"{sys.base_prefix}/lib", Path(__file__).parents[1])
    return tuple(f"{folder}/" for folder in (*_SYSTEM_FOLDERS, *pythons))


@functools.cache
def _cache_folder(variable: str | None) -> str:
    """One process may make runs with several values of the variable."""
    return f"{installed.cache_folder()}/"


def _is_in_package(path: str) -> bool:
    return "/site-packages/" in path or "/dist-packages/" in path


def is_users(path: str) -> bool:
    is_installed = path.startswith(system_folders()) or _is_in_package(path)
    # A copy of the repository lies in the cache too.
    cache = _cache_folder(os.environ.get("KERNELMARK_CACHE"))
    is_cached = path.startswith(cache) and not _CHECKOUT.match(path, len(cache))
    return not (is_installed or is_cached)


def digest(path: str) -> str:
    """A package's top file stands for all of it, since installing it again gives a new time."""
    with contextlib.suppress(OSError):
        return digests.of_status(path) if _is_in_package(path) else digests.of_file(path)
    return digests.MISSING


def _note_loaded(path: str, known_digest: str | None = None) -> None:
    if path not in _noted:
        _noted.add(path)
        _loaded[path] = known_digest or digest(path)


def source_of(path: str) -> bytes:
    if not isinstance(source := _known.get(path), bytes):
        with _open(path, "rb") as file:
            source = file.read()
        # A module that a kernel generates is whatever it was last written as.
        if _known.get(path, "") is not None:
            _known[path] = _new[path] = source
    _note_loaded(path, digests.of_bytes(source))
    return source


def source_to_run(path: str, name: str) -> bytes:
    """`name` is the file name that its code will have."""
    source = source_of(path)
    # Triton and tracebacks read the source through this. With no time, it is never read again.
    lines = importlib.util.decode_source(source).splitlines(keepends=True)
    linecache.cache[name] = (len(source), None, lines, name)
    return source


def _check_unchanged(path: str) -> None:
    if isinstance(first := _known.get(path, ""), str) and Path(path).is_file():
        _note_loaded(path, present := digest(path))
        if not first:
            _known[path] = _new[path] = present
        elif first != present:
            raise CaseFailed("error", changed_message(path))


def changed_message(path: str) -> str:
    return f"{path} changed during the run, which must use one version of it; run again"


def check_libraries() -> None:
    """Of those that are loaded. Raises CaseFailed."""
    with _open("/proc/self/maps", "rb") as maps:
        paths = set(map(os.fsdecode, _LIBRARY.findall(maps.read())))
    for path in filter(is_users, paths):
        _check_unchanged(path)
    _note_packages()


def _note_packages() -> None:
    """Those that users' code has imported. The report has the versions of the template's."""
    for name in sys.modules.keys() - _template_modules if _template_modules else ():
        # An editable install may keep just its compiled modules there.
        is_top = not _is_in_package(_file_of(name.rpartition(".")[0]))
        if is_top and _is_in_package(file := _file_of(name)):
            _note_loaded(file)


def _file_of(module: str) -> str:
    # Asking in the usual way would make a lazy module load.
    with contextlib.suppress(AttributeError, KeyError):
        return str(object.__getattribute__(sys.modules[module], "__file__") or "")
    return ""


@contextlib.contextmanager
def loading() -> Iterator[None]:
    """Files that are read in here are part of the kernel, such as CUDA source for CuPy."""
    global _is_loading
    before, _is_loading = _is_loading, True
    try:
        yield
    finally:
        _is_loading = before


def _note_read(path: str) -> None:
    """Under the name that was given, since a link may lead elsewhere next time."""
    if _is_loading and is_users(real := os.path.realpath(path)):
        _check_unchanged(real)
    if path not in _noted and is_users(path) and not _COMPILER_CACHE.search(path):
        _note_loaded(path)


def _note_written(path: str) -> None:
    if _known.get(path, "") is not None and is_users(path):
        _known[path] = _new[path] = None


def _watched_open(file: Any, mode: str = "r", *arguments: Any, **options: Any) -> Any:
    if not isinstance(file, int):
        if set(mode) <= set("rbt"):
            _note_read(os.path.abspath(os.fsdecode(file)))  # noqa: PTH100
        else:
            _note_written(os.path.realpath(os.fsdecode(file)))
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
    _template_modules.update(sys.modules)
    usual_get_code = importlib.machinery.SourceFileLoader.get_code

    def get_code(loader: importlib.machinery.SourceFileLoader, name: str) -> CodeType | None:
        if not is_users(path := os.path.realpath(loader.path)):
            return usual_get_code(loader, name)
        source = source_to_run(path, loader.path)
        if _has_fresh_bytecode(loader.path, source):
            return usual_get_code(loader, name)
        return loader.source_to_code(source, loader.path)

    importlib.machinery.SourceFileLoader.get_code = get_code  # type: ignore[method-assign,assignment]
    builtins.open = io.open = _watched_open
    # A kernel must leave no __pycache__ in the user's tree.
    sys.dont_write_bytecode = True

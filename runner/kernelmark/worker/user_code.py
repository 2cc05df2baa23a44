"""Importing users' files and modules."""

import functools
import importlib
import importlib.util
import sys
import traceback
from pathlib import Path
from types import ModuleType
from typing import Any

from kernelmark.model.case import Reference

_FILE_SUFFIXES = (".py", ".so")


def parse_reference(text: str, folder: Path) -> Reference:
    """`file.py:name` or `module:name`. Raises ValueError."""
    place, _, name = text.rpartition(":")
    if not place or not all(part.isidentifier() for part in name.split(".")):
        raise ValueError(f"{text!r} must name a file and something in it, as in mine.py:total")
    is_module = all(part.isidentifier() for part in place.split("."))
    if place.endswith(_FILE_SUFFIXES) or not is_module:
        return Reference(existing_file(place, folder), name, folder.resolve())
    return Reference(place, name, folder.resolve())


def existing_file(text: str, folder: Path) -> Path:
    if not (folder / text).is_file():
        raise ValueError(f"there is no file {folder / text}")
    return (folder / text).resolve()


def _search_first(folder: Path) -> None:
    if str(folder) not in sys.path:
        sys.path.insert(0, str(folder))


@functools.cache
def _import_file(path: Path, version: int) -> ModuleType:
    """As Python would run it, with its own folder on the path."""
    name = path.name.partition(".")[0]
    # A file may share its name with a module in use, such as another folder's.
    while name in sys.modules and path.suffix == ".py":
        name += "_"
    spec = importlib.util.spec_from_file_location(name, path)
    if spec is None or spec.loader is None:
        raise ImportError(f"{path} is no Python module")
    _search_first(path.parent)
    sys.modules[name] = module = importlib.util.module_from_spec(spec)
    if path.suffix == ".py":
        # Cached bytecode goes by whole seconds, and could hide an edit made just after a run.
        exec(compile(path.read_bytes(), path, "exec", dont_inherit=True), vars(module))
    else:
        spec.loader.exec_module(module)
    return module


def resolve(reference: Reference) -> Any:
    # Bytecode would litter the user's tree, and goes by whole seconds, so it could hide an edit.
    as_before, sys.dont_write_bytecode = sys.dont_write_bytecode, True
    try:
        if isinstance(reference.place, Path):
            module = _import_file(reference.place, reference.place.stat().st_mtime_ns)
        else:
            _search_first(reference.folder)
            module = importlib.import_module(reference.place)
    finally:
        sys.dont_write_bytecode = as_before
    return functools.reduce(getattr, reference.name.split("."), module)


def describe_error(error: BaseException) -> str:
    """The traceback without our own frames."""
    described = traceback.TracebackException.from_exception(error)
    ours = (f"{Path(__file__).parents[1]}/", "<frozen ")
    described.stack[:] = [frame for frame in described.stack if not frame.filename.startswith(ours)]
    return "".join(described.format()).rstrip()

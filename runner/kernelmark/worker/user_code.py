"""Importing users' files and modules, in a worker."""

import difflib
import functools
import importlib
import importlib.util
import sys
import traceback
from pathlib import Path
from types import ModuleType
from typing import Any

from kernelmark.model.kernel import Function, Pickled
from kernelmark.model.recipe import Recipe
from kernelmark.worker import file_versions, unpickling


def search_first(folder: Path) -> None:
    if str(folder) in sys.path:
        sys.path.remove(str(folder))
    sys.path.insert(0, str(folder))


@functools.cache
def _import_file(path: Path) -> ModuleType:
    """As Python would run it, with its own folder first on the path."""
    name = path.name.partition(".")[0]
    # A file may share its name with a library in use.
    while name in sys.modules and path.suffix == ".py":
        name += "_"
    spec = importlib.util.spec_from_file_location(name, path)
    if spec is None or spec.loader is None:
        raise ImportError(f"{path} is no Python module")
    search_first(path.parent)
    sys.modules[name] = module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def script_source(path: Path) -> bytes:
    """Of a file that the caller is to run, and that may then import those beside it."""
    search_first(path.parent)
    return file_versions.source_to_run(str(path), str(path))


def resolve(symbol: Function) -> Any:
    file_versions.install()
    with file_versions.loading():
        if isinstance(symbol, Pickled):
            return unpickling.load(symbol)
        if isinstance(symbol, Recipe):
            return symbol.make()
        if isinstance(symbol.place, Path):
            module = _import_file(symbol.place)
        else:
            search_first(symbol.folder)
            module = importlib.import_module(symbol.place)
    if not hasattr(module, first := symbol.name.partition(".")[0]):
        nearest = difflib.get_close_matches(first, dir(module), n=1)
        advice = f"; did you mean {nearest[0]!r}?" if nearest else ""
        raise AttributeError(f"module {module.__name__!r} has no attribute {first!r}{advice}")
    return functools.reduce(getattr, symbol.name.split("."), module)


def describe_error(error: BaseException) -> str:
    """The traceback without our frames, or torch's, which has several for each layer."""
    described = traceback.TracebackException.from_exception(error)
    if repr(error.__context__) == repr(error):
        described.__suppress_context__ = True  # A second try has failed in the same way.
    ours = (f"{Path(__file__).parents[1]}/", "<frozen ")
    link: traceback.TracebackException | None = described
    while link:
        frames = (frame for frame in link.stack if not frame.filename.startswith(ours))
        link.stack[:] = [frame for frame in frames if "-packages/torch/" not in frame.filename]
        link = link.__cause__ or link.__context__
    return "".join(described.format()).rstrip()

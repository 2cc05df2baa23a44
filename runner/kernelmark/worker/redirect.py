"""In a worker that runs an earlier revision: keeping the working tree's code out of it."""

import importlib.abc
import importlib.machinery
import importlib.util
import sys
from collections.abc import Sequence
from pathlib import Path
from types import ModuleType

from kernelmark.model.errors import Unavailable


def earlier_path(path: Path, root: Path, copy: Path) -> Path | None:
    """None for what is no part of the repository, such as a package installed inside it."""
    real = path.resolve()
    if (
        real.is_relative_to(root)
        and not real.is_relative_to(copy)
        and "site-packages" not in real.parts
    ):
        return copy / real.relative_to(root)
    return None


class _Finder(importlib.abc.MetaPathFinder):
    """Asks the usual finders first, so that editable installs and PYTHONPATH are covered too."""

    def __init__(self, root: Path, copy: Path) -> None:
        self._root, self._copy = root, copy

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> importlib.machinery.ModuleSpec | None:
        others = (finder.find_spec(name, path) for finder in sys.meta_path if finder is not self)
        spec = next(filter(None, others), None)
        if not spec or not spec.has_location or name.partition(".")[0] == "kernelmark":
            return spec
        origin = Path(spec.origin or "").resolve()
        if not (earlier := earlier_path(origin, self._root, self._copy)):
            return spec
        if earlier.is_file():
            return importlib.util.spec_from_file_location(name, earlier)
        if origin.suffix == ".so" and not origin.is_relative_to(sys.base_prefix):
            raise ImportError(f"{origin} is built from the working tree, and the revision lacks it")
        return spec


def install(root: Path, copy: Path) -> None:
    sys.meta_path.insert(0, _Finder(root, copy))


def check_module(name: str, copy: Path) -> None:
    """Refuses a kernel's module that would be the very same on both sides."""
    if not (file := Path(sys.modules[name].__file__ or "")).is_relative_to(copy):
        raise Unavailable(f"{name} comes from {file}, which is not in that revision")

"""In a worker that runs an earlier revision: importing the repository's modules from its copy."""

import importlib.abc
import importlib.machinery
import importlib.util
import json
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from types import ModuleType

from kernelmark.backends.base import Unavailable

_VARIABLE = "KERNELMARK_REDIRECT"


def variables(root: Path, copy: Path) -> dict[str, str]:
    return {_VARIABLE: json.dumps([str(root), str(copy)])}


class _Finder(importlib.abc.MetaPathFinder):
    """Asks the usual finders first, so that editable installs and PYTHONPATH are covered too."""

    def __init__(self, root: Path, copy: Path) -> None:
        self._root, self.copy = root, copy

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> importlib.machinery.ModuleSpec | None:
        others = (finder.find_spec(name, path) for finder in sys.meta_path if finder is not self)
        spec = next(filter(None, others), None)
        if not spec or not spec.has_location or name.partition(".")[0] == "kernelmark":
            return spec
        origin = Path(spec.origin or "").resolve()
        if not origin.is_relative_to(self._root) or "site-packages" in origin.parts:
            return spec
        earlier = self.copy / origin.relative_to(self._root)
        if earlier.is_file():
            return importlib.util.spec_from_file_location(name, earlier)
        if origin.suffix == ".so" and not origin.is_relative_to(sys.base_prefix):
            raise ImportError(f"{origin} is built from the working tree, and the revision lacks it")
        return spec


def install() -> None:
    if setting := os.environ.get(_VARIABLE):
        sys.meta_path.insert(0, _Finder(*map(Path, json.loads(setting))))


def check_module(name: str) -> None:
    """Refuses a kernel's module that would be the very same on both sides."""
    for finder in sys.meta_path:
        if isinstance(finder, _Finder):
            file = Path(sys.modules[name].__file__ or "")
            if not file.is_relative_to(finder.copy):
                raise Unavailable(f"{name} comes from {file}, which is not in that revision")

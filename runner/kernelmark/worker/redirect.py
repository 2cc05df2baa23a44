"""In a worker that runs a copy of the repository: keeping the working tree's code out of it."""

import ctypes
import importlib.abc
import importlib.machinery
import importlib.util
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from types import ModuleType
from typing import Any

from kernelmark.model.checkout import Checkout


class _Finder(importlib.abc.MetaPathFinder):
    """Asks the usual finders first, so that editable installs and PYTHONPATH are covered too."""

    def __init__(self, checkout: Checkout) -> None:
        self._checkout = checkout

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> importlib.machinery.ModuleSpec | None:
        others = (finder.find_spec(name, path) for finder in sys.meta_path if finder is not self)
        spec = next(filter(None, others), None)
        if not spec or not spec.has_location or name.partition(".")[0] == "kernelmark":
            return spec
        earlier = self._checkout.counterpart(Path(spec.origin or ""))
        is_there = earlier and earlier.is_file()
        return importlib.util.spec_from_file_location(name, earlier) if is_there else spec


def install(checkout: Checkout) -> None:
    """What the copy lacks is still loaded from the working tree, and is looked into afterwards."""
    sys.meta_path.insert(0, _Finder(checkout))
    # For a module that only the copy has.
    sys.path += filter(None, (str(checkout.counterpart(Path(p)) or "") for p in sys.path.copy()))
    usual_open = ctypes.CDLL.__init__

    def open_library(library: ctypes.CDLL, name: Any, *arguments: Any, **options: Any) -> None:
        # A name with no slash is searched for, and the search path leads to the copy already.
        if name and "/" in (path := os.fsdecode(name)) and checkout.path(Path(path)).is_file():
            name = str(checkout.path(Path(path)).absolute())
        usual_open(library, name, *arguments, **options)

    ctypes.CDLL.__init__ = open_library  # type: ignore[method-assign,assignment]

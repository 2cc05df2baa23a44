"""A copy of the user's repository at some commit, which stands in for the working tree."""

import os
from dataclasses import dataclass
from pathlib import Path

_SEARCH_PATHS = ("CPATH", "CPLUS_INCLUDE_PATH", "LIBRARY_PATH", "LD_LIBRARY_PATH")


@dataclass(frozen=True)
class Checkout:
    root: Path  # Of the working tree.
    copy: Path

    def counterpart(self, path: Path) -> Path | None:
        """None for what is no part of the repository, such as a package installed inside it."""
        real = path.resolve()
        is_inside = real.is_relative_to(self.root) and not real.is_relative_to(self.copy)
        if is_inside and "site-packages" not in real.parts:
            return self.copy / real.relative_to(self.root)
        return None

    def path(self, path: Path) -> Path:
        return self.counterpart(path) or path

    def in_working_tree(self, path: Path) -> Path | None:
        """For a path in the copy."""
        return self.root / path.relative_to(self.copy) if path.is_relative_to(self.copy) else None

    @property
    def variables(self) -> dict[str, str]:
        """For its compilers and processes. The working tree still supplies what the copy lacks."""
        found = {}
        for name in os.environ.keys() & set(_SEARCH_PATHS):
            folders = os.environ[name].split(os.pathsep)
            if own := [str(f) for text in folders if text and (f := self.counterpart(Path(text)))]:
                found[name] = os.pathsep.join((*own, *folders))
        return found

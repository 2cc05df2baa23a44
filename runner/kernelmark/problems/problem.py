"""What is asked of `bench eval`, and what a reader of one format gives back."""

from __future__ import annotations

import os
import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar

from kernelmark.model.definition import Definition
from kernelmark.model.errors import UsageError
from kernelmark.model.recipe import Recipe
from kernelmark.model.values import Value
from kernelmark.system import digests, installed


@dataclass(frozen=True)
class Evaluation:
    problems: Sequence[Path]
    candidates: Sequence[Path] = ()
    device: str | None = None  # None is the GPU if there is one.
    precision: str | None = None


@dataclass(frozen=True)
class Target:
    """Where and how the problems are to run."""

    device: str
    precision: str | None = None
    sizes: Mapping[str, Value] = field(default_factory=dict)

    @property
    def arrays(self) -> str:
        return "torch.cuda" if self.device == "cuda" else "torch"


class Problem(ABC):
    """Reading one runs none of its code."""

    set_name: ClassVar[str]
    candidate_suffix: ClassVar[str]

    path: Path

    @property
    @abstractmethod
    def size_names(self) -> Sequence[str]:
        """What `--set` can change."""

    @abstractmethod
    def workloads(self, target: Target) -> Iterator[tuple[dict[str, Value], Definition]]:
        """Each with the parameters that name it."""

    @abstractmethod
    def candidate(self, file: Path, target: Target) -> Recipe: ...

    @classmethod
    @abstractmethod
    def pair(cls, problems: Sequence[Problem], file: Path, is_named: bool) -> Sequence[Problem]:
        """The problems that a file is a candidate for. `is_named` says it was not just found."""

    @classmethod
    def is_unassigned(cls, file: Path, text: str) -> bool:
        """Whether it is a candidate that does not say which problem it is for."""
        return False


def read_text(path: Path) -> str:
    """For a look at its content, which must not fail on a stray byte or a byte order mark."""
    try:
        return path.read_text(encoding="utf-8-sig", errors="replace")
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from None


def files_in(folder: Path, pattern: str) -> list[Path]:
    """In the order of their numbers, which is the same on every machine."""

    def key(path: Path) -> list[str | int]:
        parts = re.split(r"([0-9]+)", str(path))
        return [int(part) if place % 2 else part for place, part in enumerate(parts)]

    found = (path for path in folder.rglob(pattern) if path.is_file())
    shown = (p for p in found if not any(n[0] == "." for n in p.relative_to(folder).parts))
    return sorted(sorted(shown), key=key)


def stored(files: Mapping[str, str]) -> Path:
    """A folder in the cache that holds those files, since compilers cannot do with text."""
    folder = installed.cache_folder() / "sources" / digests.of_values(dict(files))[:16]
    for name, text in files.items():
        if not (path := folder / name).exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            # Whole or not at all, as other workers may be reading it.
            draft = path.with_name(f".{path.name}.{os.getpid()}")
            draft.write_text(text, encoding="utf-8")
            draft.replace(path)
    return folder

"""A kernel: its name, its back end, and where its code is."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from kernelmark.model.checkout import Checkout
from kernelmark.model.recipe import Recipe
from kernelmark.model.values import Value, name_parts

_FILE_SUFFIXES = (".py", ".so")


@dataclass(frozen=True)
class Symbol:
    """A name in a user's file, or in a module that may lie in the suite's folder."""

    place: Path | str
    name: str
    folder: Path

    @classmethod
    def parse(cls, text: str, folder: Path) -> Symbol:
        """`file.py:name` or `module:name`. Raises ValueError."""
        place, _, name = text.rpartition(":")
        if not place or not all(part.isidentifier() for part in name.split(".")):
            raise ValueError(f"{text!r} must name a file and something in it, as in mine.py:total")
        is_module = all(part.isidentifier() for part in place.split("."))
        if place.endswith(_FILE_SUFFIXES) or not is_module:
            return cls(existing_file(place, folder), name, folder.resolve())
        return cls(place, name, folder.resolve())

    @property
    def file(self) -> Path | None:
        return self.place if isinstance(self.place, Path) else None


@dataclass(frozen=True)
class Pickled:
    """An object of the caller's own process."""

    content: bytes
    name: str
    sources: Mapping[str, list[str]] = field(compare=False)  # Its files' lines.

    file = None

    def __repr__(self) -> str:
        return f"{self.name}:{hashlib.sha256(self.content).hexdigest()}"


Function = Symbol | Pickled | Recipe


def existing_file(text: str, folder: Path) -> Path:
    if not (folder / text).is_file():
        raise ValueError(f"there is no file {folder / text}")
    return (folder / text).resolve()


@dataclass(frozen=True)
class Native:
    """A kernel in the back end's own module."""

    op: str
    variant: str
    defines: Mapping[str, Value] = field(default_factory=dict)  # Such as the work-group size.


@dataclass(frozen=True)
class Peer:
    """A library's way to do the operation. `build` takes the operation and returns the function."""

    arrays: str
    build: Callable[[Any], Callable[..., object]]


@dataclass(frozen=True)
class UserFunction:
    arrays: str
    symbol: Function
    setup: Function | None = None
    is_reference: bool = False
    defines: Mapping[str, Value] = field(default_factory=dict, hash=False)  # Its keywords.


@dataclass(frozen=True)
class Call:
    statement: str
    origin: str  # `file:line`.
    language: str  # As the suffix of a file in it.


@dataclass(frozen=True)
class UserSource:
    path: Path
    folder: Path  # What paths in the flags are relative to.
    flags: tuple[str, ...]
    defines: Mapping[str, Value]
    call: Call | None = None

    @property
    def language(self) -> str:
        return self.call.language if self.call else self.path.suffix

    def __hash__(self) -> int:
        return hash((self.path, self.folder, self.flags, *self.defines.items()))


@dataclass(frozen=True)
class Executable:
    """A program that is built with Google Benchmark."""

    path: Path
    arguments: tuple[str, ...]
    folder: Path  # Where it runs.
    takes_iterations: bool = False  # As from version 1.8, in `--benchmark_min_time=100x`.
    checkout: Checkout | None = None
    library_folders: tuple[str, ...] = ()  # Searched before those that it was linked with.


@dataclass(frozen=True)
class Benchmark:
    executable: Executable
    name: str  # Unlike any other in the executable.
    registered_name: str


Code = Native | Peer | UserFunction | UserSource | Benchmark


@dataclass(frozen=True)
class Kernel:
    name: str
    backend: str
    code: Code
    threaded: bool = False
    # How the kernel rounds, in the operation's own words; this chooses the error bound.
    rounding: str = "float32"
    # For some parameters, the only values that the kernel takes.
    requires: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    in_place: str | None = None  # The input in which it leaves the first result.
    checkout: Checkout | None = None  # For the kernel as it was at some commit.

    @property
    def is_users(self) -> bool:
        return not isinstance(self.code, Native | Peer)

    @property
    def is_reference(self) -> bool:
        return isinstance(self.code, UserFunction) and self.code.is_reference

    @property
    def file(self) -> Path | None:
        """The user's file that the suite names for it."""
        if isinstance(self.code, UserFunction):
            return self.code.symbol.file
        if isinstance(self.code, Benchmark):
            return self.code.executable.path
        return self.code.path if isinstance(self.code, UserSource) else None

    @property
    def place(self) -> Function | Path | None:
        """Where a user's kernel is, which the variants of one entry have in common."""
        return self.code.symbol if isinstance(self.code, UserFunction) else self.file

    @property
    def defines(self) -> dict[str, Value]:
        return {} if isinstance(self.code, Peer | Benchmark) else dict(self.code.defines)

    def key_in(self, suite: str) -> str:
        return "/".join((suite, self.name, *name_parts(self.defines)))

    def mismatch(self, params: Mapping[str, Value]) -> str | None:
        for name, taken in self.requires.items():
            if params[name] not in taken:
                return f"takes only {name} {', '.join(taken)}"
        return None

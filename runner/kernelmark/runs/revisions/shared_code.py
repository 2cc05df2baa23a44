"""Noticing that both sides of a comparison ran the same build of the project's own code."""

import contextlib
import functools
import importlib.metadata
import json
import mmap
import os
import re
from collections.abc import Collection
from pathlib import Path

from kernelmark.model.checkout import Checkout
from kernelmark.system import git
from kernelmark.system.executables import is_compiled, is_packaged
from kernelmark.worker.file_versions import is_users

_SOURCE_SUFFIXES = (".c", ".cc", ".cpp", ".cxx", ".cu", ".hip", ".f90", ".rs")
_GENERATED_SUFFIXES = (
    ".py",
    ".h",
    ".hh",
    ".hpp",
    ".cuh",
    ".inc",
    ".ptx",
    ".fatbin",
    *_SOURCE_SUFFIXES,
)
_SOURCE_NAME = re.compile(rb"[\0/]([\w+-]{1,100}\.\w{1,3})(?=\0)")
_FUNCTION = re.compile(rb"^\w[\w:<>*& \"]*?[ *&:](?!main\b)(\w+) *\([^;{}]*\{", re.MULTILINE)
_PROSE_SUFFIXES = (".md", ".rst")
_IN_PACKAGES = re.compile(r"(.*/(?:site|dist)-packages)/([^/.]+)")


class SharedCode:
    def __init__(self, checkout: Checkout, old: git.Commit, new: git.Commit | None) -> None:
        """With no `new`, the other side is the working tree."""
        self._checkout, self._root, self._old, self._new = checkout, checkout.root, old, new
        self._is_projects = functools.cache(self._look_at)

    @functools.cached_property
    def _changed(self) -> list[str]:
        names = git.changed_files(self._root, self._old.id, self._new and self._new.id)
        return [name for name in names if not name.endswith(_PROSE_SUFFIXES)]

    @functools.cached_property
    def _packages(self) -> set[str]:
        """What an installation of the repository could be imported as."""
        files = map(Path, git.files_of(self._root, self._old.id))
        modules = (
            f.parent if f.name == "__init__.py" else f.with_suffix("")
            for f in files
            if f.suffix == ".py"
        )
        return {m.name for m in modules if m.parent.name in ("", "src", "python", "lib")}

    def reason(self, old_files: Collection[str], explained: Collection[str]) -> str | None:
        """`explained` are the files of the new side, any change in which is being measured."""
        others = [f for f in old_files if not f.startswith(f"{self._checkout.copy}/")]
        for file in (Path(f) for f in others if is_users(f)):
            earlier = self._checkout.counterpart(file)
            if earlier and earlier.is_file() and earlier.read_bytes() != file.read_bytes():
                return f"it reads the working tree's {file}; find that from the kernel's own folder"
        if not (shared := next(filter(self._is_projects, others), None)):
            return None
        unread = (n for n in self._changed if not any(f.endswith(f"/{n}") for f in explained))
        if not (changed := next(unread, None)):
            return None
        remedy = (
            "install the project with `pip install -e`"
            if _IN_PACKAGES.match(shared)
            else "load it from the repository, and give the command that makes it there as `build:`"
        )
        return f"both sides load {shared}, though {changed} has changed; {remedy}"

    def _look_at(self, file: str) -> bool:
        """Whether it is made from the repository, as against being someone else's library."""
        if match := _IN_PACKAGES.match(file):
            return match[2] in self._packages or match[2] in self._installed_from_here(match[1])
        if not (is_users(file) and (path := Path(file)).is_file()) or is_packaged(path):
            return False
        earlier = self._checkout.counterpart(path)
        if earlier and earlier.exists():
            return False
        if is_compiled(path):
            return self._is_built_from_here(path)
        if earlier:
            return file.endswith(_GENERATED_SUFFIXES)
        namesakes = (name for name in self._changed if Path(name).name == path.name)
        copies = (top / name for name in namesakes for top in (self._root, self._checkout.copy))
        return any(copy.is_file() and copy.read_bytes() == path.read_bytes() for copy in copies)

    def _is_built_from_here(self, binary: Path) -> bool:
        name = re.escape(binary.name.partition(".")[0].removeprefix("lib"))
        target = rf"(add_library\( *{name}[ )]| -o *[^ ]*lib{name}\.|lib{name}\.(so|a)[^ ]* *:)"
        with binary.open("rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as content:
            # A symbol table names each source file. Without one, a function's name must do.
            if content.find(b".symtab\0") >= 0:
                tracked = map(Path, git.files_of(self._root, self._old.id))
                sources = {os.fsencode(f.name) for f in tracked if f.suffix in _SOURCE_SUFFIXES}
                is_named = not sources.isdisjoint(_SOURCE_NAME.findall(content))
            else:
                marks = (
                    m
                    for f in self._changed_functions()
                    for m in (b"\0%b\0" % f, b"%d%b" % (len(f), f))
                )
                is_named = any(content.find(mark) >= 0 for mark in marks)
        return is_named or git.has_line(self._root, self._old.id, target)

    def _changed_functions(self) -> set[bytes]:
        files = (self._checkout.copy / n for n in self._changed if n.endswith(_SOURCE_SUFFIXES))
        return {f for file in files if file.is_file() for f in _FUNCTION.findall(file.read_bytes())}

    def _installed_from_here(self, folder: str) -> set[str]:
        """The top-level names of the distributions that pip built from this repository."""
        names = set()
        for record in Path(folder).glob("*.dist-info/direct_url.json"):
            with contextlib.suppress(ValueError, KeyError):
                if f"{json.loads(record.read_bytes())['url']}/".startswith(
                    f"{self._root.as_uri()}/"
                ):
                    files = importlib.metadata.Distribution.at(record.parent).files or ()
                    names |= {file.parts[0].partition(".")[0] for file in files}
        return names - {"kernelmark"}

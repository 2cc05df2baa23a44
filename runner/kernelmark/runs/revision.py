"""The user's kernels as they were at a git revision, in a copy of the repository."""

from __future__ import annotations

import contextlib
import dataclasses
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from kernelmark.model.case import Case, Group
from kernelmark.model.errors import Unavailable, UsageError
from kernelmark.model.kernel import Function, Kernel, Symbol, UserFunction, UserSource
from kernelmark.system import digests, git, scratch
from kernelmark.worker import redirect

_PATH_VARIABLES = ("CPATH", "CPLUS_INCLUDE_PATH", "LIBRARY_PATH")
_PATH_FLAG = re.compile(r"(-I|-L|-isystem|-iquote|-include|(?!-))(.+)")


def _folder_of(symbol: Function) -> Path:
    if not isinstance(symbol, Symbol):
        raise UsageError(f"--against: {symbol.name} is in no revision; name it as file.py:name")
    return symbol.folder


@dataclass
class Revision:
    title: str
    commit: str
    root: Path
    copy: Path
    # As the revision's own suite file defined them, which follows renames and changed flags.
    kernels: Mapping[str, Kernel] = field(default_factory=dict)

    @property
    def variables(self) -> dict[str, str]:
        """For its compilers."""
        return {
            name: os.pathsep.join(map(self._in_variable, os.environ[name].split(os.pathsep)))
            for name in _PATH_VARIABLES
            if name in os.environ
        }

    def then(self, path: Path) -> Path:
        return redirect.earlier_path(path, self.root, self.copy) or path

    def _in_variable(self, text: str) -> str:
        return str(self.then(Path(text))) if text.startswith("/") else text

    def _flag(self, flag: str, folder: Path) -> str:
        """`folder` is the working tree's, so that a path may also lead out of the repository."""
        if (match := _PATH_FLAG.fullmatch(flag)) and os.path.exists(folder / match[2]):  # noqa: PTH110
            return match[1] + str(self.then(folder / match[2]))
        return flag.replace(f"{self.root}/", f"{self.copy}/")

    def _symbol(self, symbol: Function, folder: Path) -> Symbol:
        assert isinstance(symbol, Symbol)
        place = self.then(symbol.file) if symbol.file else symbol.place
        return Symbol(place, symbol.name, self.then(folder))

    def _case(self, suite: str, case: Case) -> Case | None:
        """None if the kernel did not exist yet."""
        kernel = self.kernels.get(case.kernel.key_in(suite))
        if not kernel or kernel.backend != case.kernel.backend:
            kernel = case.kernel
        if (file := kernel.file) and not self.then(file).is_file():
            return None
        code, today = kernel.code, case.kernel.code
        assert isinstance(today, UserFunction | UserSource)
        folder = today.folder if isinstance(today, UserSource) else _folder_of(today.symbol)
        self.then(folder).mkdir(parents=True, exist_ok=True)
        if isinstance(code, UserSource):
            flags = tuple(self._flag(flag, folder) for flag in code.flags)
            code = dataclasses.replace(
                code, path=self.then(code.path), folder=self.then(folder), flags=flags
            )
        elif isinstance(code, UserFunction):
            setup = code.setup and self._symbol(code.setup, folder)
            code = dataclasses.replace(code, symbol=self._symbol(code.symbol, folder), setup=setup)
        return dataclasses.replace(case, kernel=dataclasses.replace(kernel, code=code))

    def cases(self, group: Group) -> dict[str, Case]:
        """The group's own kernels as they were, by their cases' names."""
        users = (case for case in group.cases if case.kernel.is_users)
        return {c.name: earlier for c in users if (earlier := self._case(group.suite, c))}

    def check_files_read(self, files: Iterable[str]) -> None:
        """Refuses a build that has found its way to a changed file in the working tree."""
        for file in map(Path, files):
            earlier = self.then(file)
            if earlier != file and earlier.is_file() and earlier.read_bytes() != file.read_bytes():
                raise Unavailable(f"its build reads the working tree's {file}; use a relative path")


def _check_tracked(kernels: Sequence[Kernel], root: Path) -> None:
    for file, name in {kernel.file: kernel.name for kernel in kernels}.items():
        if file and not file.is_relative_to(root):
            raise UsageError(f"--against: {file} is outside {root}; --filter can leave {name} out")
        if file and git.is_ignored(root, file):
            raise UsageError(
                f"--against: git ignores {file}, so no revision has it; name the source file "
                f"instead, or leave {name} out with --filter"
            )


@contextlib.contextmanager
def checked_out(name: str, groups: Sequence[Group], suite_folder: Path) -> Iterator[Revision]:
    kernels = [case.kernel for group in groups for case in group.cases if case.kernel.is_users]
    if not kernels:
        raise UsageError(
            "--against compares your own kernels, and these cases have none; for built-in ones, "
            "save two reports and use `bench compare`"
        )
    files = (kernel.file.parent for kernel in kernels if kernel.file)
    try:
        try:
            root = git.root_of(suite_folder)
        except git.GitError:
            root = git.root_of(next(files, suite_folder))
    except git.GitError as error:
        raise UsageError(f"--against: {error}") from None
    try:
        commit = git.commit_of(root, name)
    except git.GitError:
        raise UsageError(
            f"--against: {root} has no revision {name!r}; in a shallow clone, fetch it first"
        ) from None
    _check_tracked(kernels, root)
    # At the same path in every run, so that the compile cache serves the revision too.
    with scratch.folder(f"revision-{digests.of_values(root)[:16]}") as folder:
        copy = folder / "tree"
        try:
            git.export(root, commit, copy, copy.with_name("index"))
        except git.GitError as error:
            raise UsageError(f"--against: cannot copy {name}: {error}") from None
        yield Revision(name, commit, root, copy)

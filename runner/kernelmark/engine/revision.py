"""The user's kernels as they were at a git revision, in a temporary copy of the repository."""

from __future__ import annotations

import contextlib
import dataclasses
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from kernelmark import git
from kernelmark.case import Case, Group, Kernel, Reference, UserFunction, UserSource
from kernelmark.engine import redirect
from kernelmark.errors import UsageError


@dataclass(frozen=True)
class Revision:
    title: str
    commit: str
    root: Path
    copy: Path

    @property
    def variables(self) -> dict[str, str]:
        """For its workers. What is built from a temporary path is of no use to a later run."""
        builds = str(self.copy.with_name("builds"))
        return {"KERNELMARK_CACHE": builds, **redirect.variables(self.root, self.copy)}

    def _then(self, path: Path) -> Path:
        return self.copy / path.relative_to(self.root) if path.is_relative_to(self.root) else path

    def case(self, case: Case) -> Case | None:
        """None if the kernel's file did not exist yet."""
        code = case.kernel.code
        assert isinstance(code, UserFunction | UserSource)
        if (file := case.kernel.file) and not self._then(file).is_file():
            return None
        if isinstance(code, UserSource):
            flags = tuple(flag.replace(f"{self.root}/", f"{self.copy}/") for flag in code.flags)
            folder = self._then(code.folder)
            folder.mkdir(parents=True, exist_ok=True)
            code = UserSource(self._then(code.path), folder, flags, code.defines)
        else:
            now = code.reference
            place = self._then(file) if file else now.place
            code = UserFunction(code.arrays, Reference(place, now.name, self._then(now.folder)))
        return dataclasses.replace(case, kernel=dataclasses.replace(case.kernel, code=code))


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
    with tempfile.TemporaryDirectory(prefix="kernelmark-") as scratch:
        copy = Path(scratch).resolve() / "tree"
        try:
            git.export(root, commit, copy, copy.with_name("index"))
        except git.GitError as error:
            raise UsageError(f"--against: cannot copy {name}: {error}") from None
        yield Revision(name, commit, root, copy)

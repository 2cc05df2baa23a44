"""The revisions of a suite file's cases, in the repository that holds them."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence
from pathlib import Path

from kernelmark.model.case import Group
from kernelmark.model.errors import UsageError
from kernelmark.model.kernel import Benchmark, Kernel, Pickled
from kernelmark.runs.revisions import relocation
from kernelmark.runs.revisions.checkouts import CheckedOut, Checkouts
from kernelmark.runs.revisions.kernels import add_kernels, users_kernels
from kernelmark.runs.revisions.revision import Revision
from kernelmark.suite.expand import Suites
from kernelmark.system import git
from kernelmark.worker.pool import Pool


def _root(suite_folder: Path, kernels: Sequence[Kernel]) -> Path:
    files = (kernel.file.parent for kernel in kernels if kernel.file)
    try:
        try:
            return git.root_of(suite_folder)
        except git.GitError:
            return git.root_of(next(files, suite_folder))
    except git.GitError as error:
        raise UsageError(f"cannot compare revisions: {error}") from None


def _check_tracked(kernels: Sequence[Kernel], root: Path, has_build: bool) -> None:
    for place in (kernel.place for kernel in kernels):
        if isinstance(place, Pickled):
            raise UsageError(f"{place.name} is in no revision; name it as file.py:name")
    for file in dict.fromkeys(kernel.file for kernel in kernels):
        if file and not file.is_relative_to(root):
            raise UsageError(
                f"{file} is outside {root}, so no revision has it; --filter can leave it out"
            )
        if file and not has_build and git.is_ignored(root, file):
            raise UsageError(
                f"git ignores {file}, so no revision has it; give the command that makes it as "
                f"`build:` in a suite file, or leave its cases out with --filter"
            )


class Revisions:
    """Of one suite file, in its repository."""

    def __init__(
        self, suites: Suites, selected: Sequence[Group], suite_file: Path, pool: Pool
    ) -> None:
        if not (kernels := users_kernels(selected)):
            raise UsageError(
                "revisions are compared by your own kernels, and these cases have none; for "
                "built-in ones, save two reports and use `bench compare`"
            )
        self._suites, self._pool = suites, pool
        root = _root(suite_file.parent, kernels)
        self.checkouts = Checkouts(
            root, suite_file.parent.resolve() / suite_file.name, suites.document, pool
        )
        _check_tracked(kernels, root, has_build=bool(self.checkouts.build_command))
        # All of a suite's groups, since what a filter leaves out has not been removed.
        self._by_suite: dict[str, list[Group]] = {group.suite: [] for group in selected}
        for group in suites.groups:
            self._by_suite.get(group.suite, []).append(group)

    @contextlib.contextmanager
    def open(self, commit: git.Commit, title: str) -> Iterator[Revision]:
        """Raises NotBuilt."""
        with self.checkouts.open(commit, title) as copy:
            yield self._revision(copy, commit, title)

    def _revision(self, copy: CheckedOut, commit: git.Commit, title: str) -> Revision:
        notes = [f"The copy of {title} lacks {gap}" for gap in copy.gaps]
        revision = Revision(title, commit, copy.checkout, notes=notes)
        earlier, revision.removed = copy.suite_file.suites(
            self._suites.document, self._suites.groups
        )
        for suite, groups in self._by_suite.items():
            then = earlier.get(suite)
            if isinstance(code := groups[0].cases[0].kernel.code, Benchmark):
                listed = then and then.executable
                executable = relocation.of_executable(listed or code.executable, copy.checkout)
                try:
                    if executable.path.resolve() == code.executable.path.resolve():
                        raise ValueError("both sides would run this one file")
                    if listed or executable.path.is_file():
                        revision.add_benchmarks(groups, self._pool.benchmarks(executable))
                except ValueError as error:
                    reason = f"{executable.path.name}: {error}"
                    revision.unusable |= {c.name: reason for g in groups for c in g.cases}
            else:
                add_kernels(revision, groups, then, has_file=bool(copy.suite_file.path))
        return revision

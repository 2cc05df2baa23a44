"""The other side of a comparison: each of today's cases as it was at a git revision."""

from __future__ import annotations

import contextlib
import functools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from kernelmark.model.case import Case, Group, case_name
from kernelmark.model.checkout import Checkout
from kernelmark.model.errors import UsageError
from kernelmark.model.kernel import Benchmark, Executable, Kernel, Pickled
from kernelmark.model.renames import pair_up
from kernelmark.runs.revisions import relocation
from kernelmark.runs.revisions.checkouts import CheckedOut, Checkouts
from kernelmark.suite.earlier import EarlierSuite, most_alike
from kernelmark.suite.executables import case_name_of
from kernelmark.suite.expand import Suites
from kernelmark.system import git
from kernelmark.worker.file_versions import is_users
from kernelmark.worker.pool import Pool


@dataclass
class Revision:
    """Cases go by their present names. One that is neither in `cases` nor unusable is new."""

    title: str
    commit: git.Commit | None = None
    checkout: Checkout | None = None
    cases: dict[str, Case] = field(default_factory=dict)
    old_names: dict[str, str] = field(default_factory=dict)  # Where they differ.
    unusable: dict[str, str] = field(default_factory=dict)  # The reason.
    # Its suite file lacks these, so if they cannot run there, they are simply new.
    unlisted: set[str] = field(default_factory=set)
    removed: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def groups(self, groups: Sequence[Group]) -> list[Group]:
        found = (
            replace(g, cases=tuple(self.cases[c.name] for c in g.cases if c.name in self.cases))
            for g in groups
        )
        return [group for group in found if group.cases]

    def add_benchmarks(self, groups: Sequence[Group], executable: Executable, pool: Pool) -> None:
        """`groups` are those of one suite."""
        cases = {case.name: case for group in groups for case in group.cases}
        try:
            benchmarks = pool.benchmarks(executable)
        except ValueError as error:
            self.unusable |= dict.fromkeys(cases, f"{executable.path.name}: {error}")
            return
        for benchmark in benchmarks:
            if case := cases.get(name := case_name_of(groups[0].suite, benchmark)):
                kernel = replace(case.kernel, code=benchmark, checkout=self.checkout)
                self.cases[name] = replace(case, kernel=kernel)
            else:
                self.removed.append(name)


class Sides(NamedTuple):
    suites: Suites  # With the cases of `new`.
    old: Revision
    new: Revision


def of_executable(path: Path, groups: Sequence[Group], pool: Pool) -> Revision:
    """An older build of the one executable that `groups` come from."""
    new = groups[0].cases[0].kernel.code
    assert isinstance(new, Benchmark)
    revision, old = Revision(str(path)), replace(new.executable, path=path.absolute())
    revision.add_benchmarks(groups, old, pool)
    if reason := next(iter(revision.unusable.values()), None):
        raise UsageError(reason)
    old_files, new_files = (pool.shared.loaded[side.path] for side in (old, new.executable))
    for shared in map(Path, filter(is_users, old_files.keys() & new_files.keys())):
        if shared.stat().st_mtime > path.stat().st_mtime:
            reason = f"both executables load {shared}, which was built after {path}"
            revision.unusable = dict.fromkeys(revision.cases, reason)
            revision.cases = {}
    return revision


def _users_kernels(groups: Sequence[Group]) -> list[Kernel]:
    return [case.kernel for group in groups for case in group.cases if case.kernel.is_users]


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
    for file, name in {kernel.file: kernel.name for kernel in kernels}.items():
        if file and not file.is_relative_to(root):
            raise UsageError(
                f"{file} is outside {root}, so no revision has it; --filter can leave {name} out"
            )
        if file and not has_build and git.is_ignored(root, file):
            raise UsageError(
                f"git ignores {file}, so no revision has it; give the command that makes it as "
                f"`build:` in a suite file, or leave {name} out with --filter"
            )


class Revisions:
    """Of one suite file, in its repository."""

    def __init__(
        self, suites: Suites, selected: Sequence[Group], suite_file: Path, pool: Pool
    ) -> None:
        if not (kernels := _users_kernels(selected)):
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
                if executable.path.resolve() == code.executable.path.resolve():
                    reason = f"both sides would run {executable.path.resolve()}"
                    revision.unusable |= {c.name: reason for g in groups for c in g.cases}
                elif listed or executable.path.is_file():
                    revision.add_benchmarks(groups, executable, self._pool)
            else:
                _add_kernels(revision, groups, then, has_file=bool(copy.suite_file.path))
        return revision


def _add_kernels(
    revision: Revision, groups: Sequence[Group], then: EarlierSuite | None, has_file: bool
) -> None:
    checkout, then = revision.checkout, then or EarlierSuite(groups[0].suite)
    assert checkout
    earlier = {kernel.key_in(""): kernel for kernel in then.kernels}
    today = {k.key_in(""): k for k in _users_kernels(groups) if not k.is_reference}
    pairs = _follow_renames(earlier, today, checkout)
    revision.removed += [
        earlier[key].key_in(then.name) for key in earlier if key not in pairs.values()
    ]

    @functools.cache
    def is_new(file: Path | None) -> bool:
        may_be_missing = revision.notes or (file and git.is_ignored(checkout.root, file))
        return bool(file and not (checkout.path(file).exists() or may_be_missing))

    moved: dict[str, Kernel | None] = {}
    for group in groups:
        for case in (case for case in group.cases if case.kernel.is_users):
            if (reason := then.unreadable.get(case.kernel.name)) and not is_new(case.kernel.file):
                revision.unusable[case.name] = reason
                continue
            listed = earlier.get(pairs.get(key := case.kernel.key_in(""), ""))
            if key not in moved:
                moved[key] = relocation.of_kernel(listed or case.kernel, checkout)
            if not (kernel := moved[key]):
                if revision.notes:
                    revision.unusable[case.name] = f"there is no {case.kernel.file}"
                continue
            if kernel.backend != case.kernel.backend:
                revision.unusable[case.name] = f"it ran on the {kernel.backend} back end"
                continue
            # Under today's name, by which its process is told from those of other kernels.
            revision.cases[case.name] = replace(case, kernel=replace(kernel, name=case.kernel.name))
            if (old := case_name(then.name, kernel, group.params, case.threads)) != case.name:
                revision.old_names[case.name] = old
            if has_file and not listed:
                revision.unlisted.add(case.name)


def _follow_renames(
    earlier: dict[str, Kernel], today: dict[str, Kernel], checkout: Checkout
) -> dict[str, str]:
    """A kernel is the same one if it has kept its name, its code's place, or most of that code."""

    def words(file: Path) -> list[str]:
        return re.findall(r"\w+", file.read_text(errors="replace"))

    def counterpart(file: Path) -> Path:
        return checkout.in_working_tree(file) or checkout.path(file)

    files = {kernel.file for kernel in (*earlier.values(), *today.values()) if kernel.file}
    one_sided = [file for file in files if not counterpart(file).exists()]
    gone = {str(file): words(file) for file in one_sided if checkout.in_working_tree(file)}
    origins = {file: most_alike(words(file), gone) for file in one_sided if str(file) not in gone}

    def code(kernel: Kernel) -> str | None:
        """Its file or module at the revision."""
        if not kernel.file:
            return str(getattr(kernel.place, "place", None))
        return origins.get(kernel.file) or str(checkout.path(kernel.file))

    def function(kernel: Kernel) -> object:
        call = getattr(kernel.code, "call", None)
        return call.statement if call else getattr(kernel.place, "name", None)

    def is_renamed_function(kernel: Kernel) -> bool:
        """One that the other side's file has too is a different kernel."""
        file, name = kernel.file, str(function(kernel)).partition("(")[0]
        return not (file and counterpart(file).exists() and name in words(counterpart(file)))

    return pair_up(
        earlier,
        today,
        (
            lambda kernel: kernel.name,
            lambda kernel: (code(kernel), function(kernel), *kernel.defines.items()),
            lambda kernel: (code(kernel), function(kernel)),
            lambda kernel: code(kernel) if is_renamed_function(kernel) else None,
        ),
    )

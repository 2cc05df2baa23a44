"""The other side of a comparison: each of today's cases as it was at a git revision."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from kernelmark.model.case import Case, Group
from kernelmark.model.checkout import Checkout
from kernelmark.model.errors import UsageError
from kernelmark.model.kernel import Benchmark, Executable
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

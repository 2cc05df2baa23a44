"""The other side of a comparison: each of today's cases as it was at a git revision."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from kernelmark.model.case import Case, Group
from kernelmark.model.checkout import Checkout
from kernelmark.model.kernel import Benchmark
from kernelmark.model.renames import pair_up
from kernelmark.report.google import without_timing
from kernelmark.suite.executables import case_name_of
from kernelmark.suite.expand import Suites
from kernelmark.system import git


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

    def add_benchmarks(self, groups: Sequence[Group], benchmarks: Sequence[Benchmark]) -> None:
        """`groups` are those of one suite."""
        cases = {case.name: case for group in groups for case in group.cases}
        earlier = {case_name_of(groups[0].suite, benchmark): benchmark for benchmark in benchmarks}
        # One whose `Iterations` or `MinTime` has changed is still the same benchmark.
        pairs = pair_up({n: n for n in earlier}, {n: n for n in cases}, [without_timing])
        for name, old in pairs.items():
            kernel = replace(cases[name].kernel, code=earlier.pop(old), checkout=self.checkout)
            self.cases[name] = replace(cases[name], kernel=kernel)
            self.old_names |= {name: old} if old != name else {}
        self.removed += earlier


class Sides(NamedTuple):
    suites: Suites  # With the cases of `new`.
    old: Revision
    new: Revision

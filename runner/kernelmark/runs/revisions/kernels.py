"""Finding each of a suite's kernels as it was in a copy of the repository."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from kernelmark.model.case import Group, case_name
from kernelmark.model.kernel import Kernel
from kernelmark.runs.revisions import relocation
from kernelmark.runs.revisions.renames import follow_renames
from kernelmark.runs.revisions.revision import Revision
from kernelmark.suite.earlier import EarlierSuite
from kernelmark.system import git


def users_kernels(groups: Sequence[Group]) -> list[Kernel]:
    return [case.kernel for group in groups for case in group.cases if case.kernel.is_users]


def add_kernels(
    revision: Revision, groups: Sequence[Group], then: EarlierSuite | None, has_file: bool
) -> None:
    checkout, then = revision.checkout, then or EarlierSuite(groups[0].suite)
    assert checkout
    earlier = {kernel.key_in(""): kernel for kernel in then.kernels}
    today = {k.key_in(""): k for k in users_kernels(groups) if not k.is_reference}
    pairs = follow_renames(earlier, today, checkout)
    followed = set(pairs.values())
    revision.removed += [earlier[key].key_in(then.name) for key in earlier if key not in followed]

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

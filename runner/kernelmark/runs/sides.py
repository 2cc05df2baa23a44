"""Setting up the two sides of the comparison that a request asks for."""

from collections.abc import Sequence
from contextlib import ExitStack

from kernelmark.model.case import Group
from kernelmark.report.model import Skip
from kernelmark.runs.engine import Engine
from kernelmark.runs.request import Request
from kernelmark.runs.revisions import executables, relocation
from kernelmark.runs.revisions.against import RevisionComparison
from kernelmark.runs.revisions.repository import Revisions
from kernelmark.runs.revisions.revision import Revision
from kernelmark.suite.expand import Suites
from kernelmark.worker.pool import Pool


def open_other(
    request: Request,
    suites: Suites,
    selected: Sequence[Group],
    groups: list[Group],
    pool: Pool,
    stack: ExitStack,
) -> tuple[Revision | None, list[Group]]:
    """Gives the old side, which `stack` keeps open, and `groups` as the new side runs them."""
    if request.sides:
        return request.sides.old, groups
    if request.old_executable:
        older, newer = executables.of_executables(request.old_executable, suites.groups, pool)
        return older, [executables.launched_as(group, newer) for group in groups]
    if request.against is None:
        return None, groups
    revisions = Revisions(suites, selected, request.suite_file, pool)
    checkouts = revisions.checkouts
    commit = checkouts.find(request.against)
    revision = stack.enter_context(revisions.open(commit, request.against))
    assert revision.checkout
    if doubt := checkouts.doubt_about_working_tree(revision.checkout, commit):
        title = f"a fresh copy of the working tree, since {doubt}"
        fresh = stack.enter_context(checkouts.open_working_tree(title))
        revision.notes.append(f"The new side is {title}")
        return revision, [relocation.of_group(group, fresh) for group in groups]
    return revision, groups


def comparison(
    request: Request,
    engine: Engine,
    old: Revision,
    groups: Sequence[Group],
    skipped: Sequence[Skip],
) -> RevisionComparison:
    title = str(request.suite_file) if request.old_executable else "the working tree"
    new = request.sides.new if request.sides else Revision(title)
    users = {case.name for group in groups for case in group.cases if case.kernel.is_users}
    unrun = [skip for skip in skipped if skip.name in users]
    return RevisionComparison(engine, request.suite_file, old, new, unrun)

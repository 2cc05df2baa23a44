"""Walking a range of commits, each measured in turns with the one before it."""

from __future__ import annotations

import contextlib
from collections.abc import Collection, Iterable
from dataclasses import replace
from pathlib import Path

import msgspec

from kernelmark.build.project import NotBuilt
from kernelmark.model.errors import UsageError
from kernelmark.report import files
from kernelmark.report.context import describe_run
from kernelmark.report.gate import concluded
from kernelmark.report.kinds import report_kind
from kernelmark.report.model import Change, Comparison, Report, Row, Step
from kernelmark.report.observer import Observer
from kernelmark.report.reading import read_report
from kernelmark.runs import resuming
from kernelmark.runs.request import Request
from kernelmark.runs.revisions.repository import Revisions
from kernelmark.runs.revisions.revision import Revision, Sides
from kernelmark.runs.suite_run import SuiteRun
from kernelmark.system import git
from kernelmark.worker.pool import Pool

# A longer range is cut into stretches, and only one whose ends differ is looked into. With a single
# stretch, a slowdown and a later speed-up could hide each other.
_MOST_MEASURED_IN_FULL, _STRETCHES = 32, 8
# Among hundreds of verdicts some are wrong by chance, so a change must show in two runs.
_MOST_RUNS = 3


def _has_changed(change: Change) -> bool:
    is_new_or_gone = change.status in ("added", "fixed", "removed")
    return change.verdict in ("faster", "slower") or change.got_worse or is_new_or_gone


def _agreed(runs: list[Change]) -> Change | None:
    """The latest result, if an earlier run had the same outcome."""
    *earlier, last = runs
    if not earlier:
        return last if last.verdict in (None, "same") else None

    def outcome(change: Change) -> str | None:
        return change.verdict if _has_changed(change) else None

    if outcome(last) in map(outcome, earlier) or not last.verdict:
        return last
    return (
        msgspec.structs.replace(last, verdict="inconclusive") if len(runs) == _MOST_RUNS else None
    )


class History:
    def __init__(self, span: str, request: Request, pool: Pool, is_in_full: bool = False) -> None:
        old, dots, new = span.partition("..")
        if not (old and dots) or new.startswith("."):
            raise UsageError(f"write the commits as OLD..NEW, such as v1.0..main, not {span!r}")
        self._request, self._pool, self._is_in_full = request, pool, is_in_full
        self._suites = suites = request.load(pool)
        selected = request.select(suites)
        self._revisions = Revisions(suites, selected, request.suite_file, pool)
        self._names = {case.name for g in selected for case in g.cases if case.kernel.is_users}
        checkouts = self._revisions.checkouts
        first, last = checkouts.find(old), checkouts.find(new or "HEAD")
        if not (later := git.commits_between(checkouts.root, first.id, last.id)):
            raise UsageError(f"{span} has no commits; the older one comes first")
        self._commits = [first, *later]
        self._index = {commit.id: index for index, commit in enumerate(self._commits)}
        facts = {"cpu": pool.inventory("cpu").facts}
        context = describe_run(request.suite_file, suites.variables, facts)
        context |= {"suite_digest": resuming.suite_digest(selected), "history_from": first.id}
        self.report = Report(context | {"incomplete": True}, history=[])
        self._steps: dict[int, Step] = {}
        if request.resume:
            self._resume(request.resume, read_report(request.resume))
        self.kind, self.file = report_kind(is_dry_run=False), None
        if target := request.json or request.resume:
            self.file = files.ReportFile(files.OutputFile(target, self.kind, self.files_read))
        self._rows: list[Row] = []  # Of the latest commit.
        self._open: dict[int, tuple[Revision, contextlib.ExitStack]] = {}

    def files_read(self) -> dict[Path | str, str]:
        return self._request.files_named(self._suites.groups)

    def _resume(self, path: Path, earlier: Report) -> None:
        try:
            if earlier.context.get("history_from") != self._commits[0].id:
                raise ValueError("is not the history of a range that starts at this commit")
            resuming.check_origin(earlier, self.report, self._suites.groups)
        except ValueError as error:
            raise UsageError(f"--resume: {path} {error}") from None
        if stray := next((s for s in earlier.history or () if s.commit not in self._index), None):
            raise UsageError(f"--resume: {path} has {stray.commit[:12]}, which this range lacks")
        self._steps = {self._index[step.commit]: step for step in earlier.history or ()}
        self.report.benchmarks, self.report.history = earlier.benchmarks, earlier.history

    def execute(self, observer: Observer) -> None:
        self._observer, last = observer, len(self._commits) - 1
        try:
            # A commit that did not build is tried again, if it comes after all that did.
            base = max((i for i, step in self._steps.items() if step.comparison), default=0)
            self._steps = {i: step for i, step in self._steps.items() if i <= base}
            while not self._revision(base) and base < last:
                base += 1
            is_short = self._is_in_full or last <= _MOST_MEASURED_IN_FULL
            parts = last if is_short else _STRETCHES
            ends = (last * part // parts for part in range(parts, 0, -1))
            self._walk(base, [end for end in ends if end > base])
            self._compare_ends()
        finally:
            self._close_all_but(())
        steps = list(self._steps.values())
        if not any(step.comparison and step.comparison.geometric_mean for step in steps):
            causes = [
                c.message for s in steps for c in (s.comparison.cases if s.comparison else [s])
            ]
            raise UsageError(
                "\n".join(("no case could be compared between two commits", *causes[-1:]))
            )
        del self.report.context["incomplete"]
        self._save()

    def _walk(self, base: int, pending: list[int]) -> None:
        """`pending` are the commits that are yet to be reached, the nearest last."""
        while pending:
            target = pending[-1]
            between = [i for i in range(base + 1, target) if i not in self._steps]
            self._close_all_but((base, target))
            self._observer.progressed(base / len(self._commits), self._title(target))
            if not self._revision(target):
                pending.pop()
                pending += between[-1:] * (not pending)
                continue
            comparison = self._compare(base, target, self._names)
            if between and any(map(_has_changed, comparison.cases)):
                pending.append(between[len(between) // 2])
                continue
            self._record(target, self._bridge_gaps(comparison, base, target))
            base = pending.pop()

    def _compare_ends(self) -> None:
        """Changes that are each too small to name may add up."""
        measured = [
            (i, step.comparison) for i, step in sorted(self._steps.items()) if step.comparison
        ]
        if measured:
            first, last = self._index_of(measured[0][1].old), measured[-1][0]
            self._close_all_but((first, last))
            is_known = len(measured) == 1
            self.report.comparison = (
                measured[0][1] if is_known else self._compare(first, last, self._names)
            )

    def _index_of(self, title: str) -> int:
        return next(index for index in range(len(self._commits)) if self._title(index) == title)

    def _title(self, index: int) -> str:
        return self._commits[index].id[:10]

    def _revision(self, index: int) -> Revision | None:
        """None if the commit cannot be run, which is then on record."""
        if index not in self._open:
            with contextlib.ExitStack() as stack:
                try:
                    commit, title = self._commits[index], self._title(index)
                    revision = stack.enter_context(self._revisions.open(commit, title))
                    if not revision.cases.keys() & self._names:
                        reasons = (*revision.unusable.values(), "it has none of the cases")
                        raise NotBuilt(reasons[0])
                except NotBuilt as failure:
                    self._record(index, None, str(failure))
                    return None
                self._open[index] = revision, stack.pop_all()
        return self._open[index][0]

    def _close_all_but(self, kept: Collection[int]) -> None:
        for index in self._open.keys() - set(kept):
            self._open.pop(index)[1].close()

    def _run(self, old: Revision, new: Revision, names: Collection[str]) -> Report:
        narrowed = (g.only(lambda case: case.name in names) for g in self._suites.groups)
        suites = replace(self._suites, groups=new.groups(list(narrowed)))
        old = replace(old, removed=[n for n in old.cases if n in names and n not in new.cases])
        request = replace(self._request, json=None, resume=None, sides=Sides(suites, old, new))
        # A pool of its own, since a pool keeps to the first version that it reads of each path.
        with Pool() as pool:
            pool.shared.loaded |= self._pool.shared.loaded
            (run := SuiteRun(request, pool)).execute(Observer())
        return run.report

    def _compare(self, base: int, target: int, names: Collection[str]) -> Comparison:
        old, new = self._revision(base), self._revision(target)
        assert old
        assert new
        report = self._run(old, new, names)
        assert report.comparison
        if names is self._names:
            self._rows = report.benchmarks
        runs = {change.name: [change] for change in report.comparison.cases}
        while open_names := {name for name, own in runs.items() if not _agreed(own)}:
            again = self._run(old, new, open_names).comparison
            assert again
            for change in again.cases:
                runs[change.name].append(change)
        return concluded(report.comparison, filter(None, map(_agreed, runs.values())))

    def _bridge_gaps(self, comparison: Comparison, base: int, target: int) -> Comparison:
        """A case that did not run at `base` is compared with the last commit at which it did."""
        wanted = {c.name for c in comparison.cases if c.new_time and c.status != "compared"}
        if not wanted:
            return comparison
        for index, names in self._last_timed(wanted, base).items():
            if self._revision(index):
                found = {
                    change.name: change for change in self._compare(index, target, names).cases
                }
                for change in found.values():
                    change.message = change.message or f"since {self._title(index)}"
                cases = (found.get(change.name, change) for change in comparison.cases)
                comparison = concluded(comparison, cases)
        return comparison

    def _last_timed(self, names: Iterable[str], before: int) -> dict[int, set[str]]:
        latest: dict[str, int] = {}
        for index, step in sorted(self._steps.items()):
            for change in step.comparison.cases if step.comparison and index <= before else ():
                if change.new_time and index < before:
                    latest[change.name] = index
                elif change.old_time and step.comparison and change.name not in latest:
                    latest[change.name] = self._index_of(step.comparison.old)
        found: dict[int, set[str]] = {}
        for name in latest.keys() & set(names):
            found.setdefault(latest[name], set()).add(name)
        return found

    def _record(self, index: int, comparison: Comparison | None, message: str = "") -> None:
        commit = self._commits[index]
        self._steps[index] = Step(
            commit=commit.id, subject=commit.subject, comparison=comparison, message=message
        )
        self.report.history = [step for _, step in sorted(self._steps.items())]
        if comparison:
            self.report.benchmarks = self._rows or self.report.benchmarks
            self.report.context["git_commit"] = commit.id
        if not (self.file and self.file.is_stream):
            self._save()

    def _save(self) -> None:
        if self.file:
            self.file.save(self.report)

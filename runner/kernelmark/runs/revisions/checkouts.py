"""Copies of the user's repository at a commit, built by the project's own command if it has one."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from kernelmark.build import project
from kernelmark.build.project import Build
from kernelmark.model.checkout import Checkout
from kernelmark.model.errors import UsageError
from kernelmark.suite.document import Node, read_document
from kernelmark.suite.earlier import EarlierFile
from kernelmark.suite.expand import read_build
from kernelmark.system import digests, git, kept, scratch
from kernelmark.worker.pool import Pool

_SUITE_SUFFIXES = (".yaml", ".yml", ".json")
_GAPS = "gaps"  # The file that keeps them.


@dataclass(frozen=True)
class CheckedOut:
    checkout: Checkout
    suite_file: EarlierFile
    gaps: list[str]  # What the repository could not supply.


class Checkouts:
    def __init__(self, root: Path, suite_file: Path, today: Node, pool: Pool) -> None:
        self.root, self._suite_file, self._today, self._pool = root, suite_file, today, pool
        self.build_command = read_build(today)

    def find(self, name: str) -> git.Commit:
        try:
            return git.commit_of(self.root, name)
        except git.GitError:
            raise UsageError(
                f"{self.root} has no revision {name!r}; in a shallow clone, fetch it first"
            ) from None

    @contextlib.contextmanager
    def open(self, commit: git.Commit, title: str) -> Iterator[CheckedOut]:
        """Raises NotBuilt."""
        with contextlib.ExitStack() as stack:
            try:
                folder = stack.enter_context(self._folder(commit, title))
            except git.GitError as error:
                raise UsageError(f"cannot copy {title}: {error}") from None
            checkout = Checkout(self.root, folder / "tree")
            gaps = (folder / _GAPS).read_text(errors="replace").splitlines()
            yield CheckedOut(checkout, self._earlier_file(checkout, commit), gaps)

    @contextlib.contextmanager
    def _folder(self, commit: git.Commit, title: str) -> Iterator[Path]:
        def export(folder: Path) -> None:
            gaps = git.export(self.root, commit.id, folder / "tree", folder / "index")
            (folder / _GAPS).write_text("\n".join(gaps), errors="replace")

        def export_and_build(folder: Path) -> None:
            export(folder)
            git.make_repository(self.root, commit.id, folder / "tree", folder / "index")
            self._build(Checkout(self.root, folder / "tree"), commit, title)

        if self.build_command:
            today = Build(self.build_command, self._suite_file)
            key = project.key_of(today, self.root, commit.id)
            with kept.folder(key, export_and_build) as folder:
                yield folder
                if (folder / _GAPS).stat().st_size:
                    kept.discard(folder)
        else:
            # At the same path in every run, so that the compile cache serves the revision too.
            with scratch.folder(f"revision-{digests.of_values(self.root)[:16]}") as folder:
                export(folder)
                yield folder

    def _build(self, checkout: Checkout, commit: git.Commit, title: str) -> None:
        assert self.build_command
        earlier, today = self._earlier_file(checkout, commit), self._suite_file.parent
        folder = earlier.path.parent if earlier.path else checkout.path(today)
        if not folder.is_relative_to(checkout.copy):
            raise UsageError(f"a suite file with `build:` must lie in the repository, {self.root}")
        folder.mkdir(parents=True, exist_ok=True)
        command = earlier.build_command or self.build_command
        try:
            self._pool.build(command, folder, title, checkout.variables)
        finally:
            # Or the revision would stay installed in the place of the working tree.
            if re.search(r"\binstall\b", command):
                self._pool.build(self.build_command, today)

    def _earlier_file(self, checkout: Checkout, commit: git.Commit) -> EarlierFile:
        path = checkout.counterpart(self._suite_file)
        if path and not path.is_file():
            names = (n for n in git.files_of(self.root, commit.id) if n.endswith(_SUITE_SUFFIXES))
            gone = {n: checkout.copy / n for n in names if not (self.root / n).exists()}
            path = gone.get(EarlierFile.renamed_from(self._today, gone) or "")
        return EarlierFile(path, read_document(path)) if path else EarlierFile()

    def check_configured_alike(self, checkout: Checkout, commit: git.Commit) -> None:
        """The working tree's build and a copy's may differ only by the change itself."""
        if self.build_command:
            for cache, name, now, then in project.remembered_differences(self.root, checkout.copy):
                is_meant = name in self.build_command
                if not (is_meant or git.changed_files(self.root, commit.id, None, f"-G{name}")):
                    raise UsageError(
                        f"{cache} remembers {name}={now!r}, but a fresh build has {then!r}, so the "
                        "sides would be built differently; set it in `build:`, or delete that file"
                    )

"""Copies of the user's repository at a commit, built by the project's own command if it has one."""

from __future__ import annotations

import contextlib
import os
import re
import shutil
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from kernelmark.build import project
from kernelmark.build.incremental import Incremental
from kernelmark.build.project import Build
from kernelmark.model.checkout import Checkout
from kernelmark.model.errors import UsageError
from kernelmark.suite.document import Node, read_document
from kernelmark.suite.earlier import EarlierFile
from kernelmark.suite.expand import read_build
from kernelmark.system import digests, git, kept, scratch
from kernelmark.system.executables import is_compiled
from kernelmark.worker.file_versions import is_users
from kernelmark.worker.pool import Pool

_SUITE_SUFFIXES = (".yaml", ".yml", ".json")
# A run may leave these beside the code.
_OUTPUT_SUFFIXES = (".json", ".html", ".csv", ".md", ".log")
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
            key = self._key(commit)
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
        self._run(command, folder, checkout, title)

    def _run(self, command: str, folder: Path, checkout: Checkout, title: str) -> None:
        assert self.build_command
        installs = re.search(r"\binstall\b", command)
        try:
            started, log = self._pool.build(command, folder, title, checkout.variables)
        finally:
            # Or the revision would stay installed in the place of the working tree.
            if installs:
                self._pool.build(self.build_command, self._suite_file.parent)
        if not installs and (shared := project.objects_made_outside(log, checkout.copy, started)):
            for path in shared:
                os.utime(path, (0, 0))  # So that the user's next build makes it again.
            raise UsageError(
                f"the build of {title} wrote {shared[0]}, which the working tree's build uses too; "
                "build into a folder inside the repository"
            )

    def _key(self, commit: git.Commit, *more: object) -> str:
        assert self.build_command
        today = Build(self.build_command, self._suite_file)
        return digests.of_values(commit.id, project.key_of(today, self.root, commit.id), more)

    def _earlier_file(self, checkout: Checkout, commit: git.Commit) -> EarlierFile:
        path = checkout.counterpart(self._suite_file)
        if path and not path.is_file():
            names = (n for n in git.files_of(self.root, commit.id) if n.endswith(_SUITE_SUFFIXES))
            gone = {n: checkout.copy / n for n in names if not (self.root / n).exists()}
            path = gone.get(EarlierFile.renamed_from(self._today, gone) or "")
        return EarlierFile(path, read_document(path)) if path else EarlierFile()

    def doubt_about_working_tree(self, checkout: Checkout, commit: git.Commit) -> str | None:
        """Why its build may differ from that of a revision by more than the change."""
        if not self.build_command:
            return None
        started = first.started if (first := self._pool.first_build) else time.time_ns()
        build = Build(self.build_command, self._suite_file)
        return Incremental(build, started, checkout, commit.id).doubt()

    @contextlib.contextmanager
    def open_working_tree(self, title: str) -> Iterator[Checkout]:
        """A fresh build of it, as it would be if it were committed."""
        head, edited = self.find("HEAD"), _edited_files(self.root)

        def fill(folder: Path) -> None:
            assert self.build_command
            checkout = Checkout(self.root, folder / "tree")
            git.export(self.root, head.id, checkout.copy, folder / "index")
            git.make_repository(self.root, head.id, checkout.copy, folder / "index")
            for file in edited:
                (target := checkout.copy / file.relative_to(self.root)).unlink(missing_ok=True)
                if os.path.lexists(file):
                    target.parent.mkdir(parents=True, exist_ok=True)
                    shutil.copy(file, target, follow_symlinks=False)
            self._run(self.build_command, checkout.path(self._suite_file.parent), checkout, title)

        untracked = git.listed_files(self.root, "--others", "--exclude-standard")
        outputs = {self.root / name for name in untracked if name.endswith(_OUTPUT_SUFFIXES)}
        inputs = (file for file in edited if file not in outputs)
        key = self._key(head, [(file, digests.of_file(str(file))) for file in inputs])
        with kept.folder(key, fill) as folder:
            yield Checkout(self.root, folder / "tree")


def _edited_files(root: Path) -> list[Path]:
    """Those that differ from the last commit's, or are new and are not the products of a build."""
    new = git.listed_files(root, "--others", "--exclude-standard")
    built = tuple(n.removesuffix("CMakeCache.txt") for n in new if n.endswith("/CMakeCache.txt"))
    sources = (root / name for name in new if not name.startswith(built))
    found = [file for file in sources if is_users(str(file)) and not is_compiled(file)]
    found += (root / name for name in git.changed_files(root, "HEAD", None))
    submodules = [path for path in found if (path / ".git").exists()]
    inside = (sub / name for sub in submodules for name in git.listed_files(sub, "--cached"))
    return [file for file in (*found, *inside) if file.is_symlink() or not file.is_dir()]

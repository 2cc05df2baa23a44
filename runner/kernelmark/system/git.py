"""Reading a user's repository. Nothing here writes to it, not even to refresh its index."""

import os
import re
import shutil
import subprocess
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

# No hook, monitor or shared index may run or be written on our account.
_QUIET = (
    *("core.hooksPath=/dev/null", "core.fsmonitor=false", "core.splitIndex=false"),
    *("core.sparseCheckout=false", "diff.autoRefreshIndex=false"),
)
# Its filter would download what is missing, and fail the whole checkout if it cannot.
_WITHOUT_LFS = [
    f for key in ("process=", "smudge=", "required=false") for f in ("-c", f"filter.lfs.{key}")
]
# Git gives these to a hook. They would tie a command in any other folder to the hook's own.
_HOOK_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX")
_LFS_POINTER = re.compile(rb"version https://git-lfs\S+\s+oid sha256:([0-9a-f]{64})")
_LFS_POINTER_BYTES = 1024


class GitError(Exception):
    """Holds what git said."""


class Commit(NamedTuple):
    id: str
    seconds: int  # Since 1970.
    subject: str


def environment() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if name not in _HOOK_VARIABLES}


def _git(folder: Path, *arguments: str, variables: Mapping[str, str] | None = None) -> str:
    command = ["git", "--no-optional-locks", *(f for s in _QUIET for f in ("-c", s)), *arguments]
    try:
        done = subprocess.run(
            command, cwd=folder, env={**environment(), **(variables or {})}, capture_output=True
        )
    except OSError as error:
        raise GitError(f"cannot run git: {error.strerror}") from None
    # A search that finds nothing exits with 1, and says nothing.
    if done.returncode != 0 and (done.returncode, done.stderr) != (1, b""):
        raise GitError(os.fsdecode(done.stderr).strip().removeprefix("fatal: "))
    return os.fsdecode(done.stdout).removesuffix("\n")


def _names(listing: str) -> list[str]:
    return listing.split("\0")[:-1]


def root_of(folder: Path) -> Path:
    return Path(_git(folder, "rev-parse", "--show-toplevel")).resolve()


def _commits(root: Path, *arguments: str) -> list[Commit]:
    listing = _git(root, "log", "--no-show-signature", "-z", "--format=%H %ct %s", *arguments, "--")
    return [Commit(i, int(t), s) for i, t, s in (line.split(" ", 2) for line in _names(listing))]


def commit_of(folder: Path, revision: str) -> Commit:
    found = _git(folder, "rev-parse", "--verify", "--end-of-options", f"{revision}^{{commit}}")
    return _commits(folder, "-1", found)[0]


def commits_between(root: Path, old: str, new: str) -> list[Commit]:
    """Those after `old`, oldest first. A merge stands for its whole branch."""
    return _commits(root, "--first-parent", "--reverse", f"{old}..{new}")


def describe_head(folder: Path) -> str | None:
    try:
        has_changes = changed_files(root_of(folder), "HEAD", None)
        return _git(folder, "rev-parse", "--verify", "HEAD") + "-dirty" * bool(has_changes)
    except GitError:
        return None


def is_ignored(root: Path, path: Path) -> bool:
    try:
        return bool(_git(root, "check-ignore", "--", str(path)))
    except GitError:
        return False


def files_of(root: Path, commit: str) -> list[str]:
    return _names(_git(root, "ls-tree", "-r", "-z", "--name-only", commit))


def listed_files(root: Path, *options: str) -> list[str]:
    """With the options of `git ls-files`."""
    return _names(_git(root, "ls-files", "-z", *options))


def has_line(root: Path, commit: str, pattern: str) -> bool:
    return bool(_git(root, "grep", "-lIE", "-e", pattern, commit, "--"))


def changed_files(root: Path, old: str, new: str | None, *options: str) -> list[str]:
    """Between two commits, or with None between one and the working tree."""
    sides = filter(None, (old, new))
    # Counting lines, it leaves out a file that was only touched.
    listing = _git(root, "diff", "--numstat", "-z", "--no-renames", *options, *sides, "--")
    return [entry.split("\t", 2)[2] for entry in _names(listing)]


def words_in(root: Path, commit: str, words: Iterable[str]) -> set[str]:
    """Those of them that stand in any text file of the commit."""
    patterns = (part for word in words for part in ("-e", word))
    plain = ("--no-color", "--no-line-number", "--no-column")
    return set(_git(root, "grep", "-hoIwF", *plain, *patterns, commit, "--").split())


def _common_folder(root: Path) -> Path:
    return root / _git(root, "rev-parse", "--git-common-dir")


def export(root: Path, commit: str, target: Path, index: Path) -> list[str]:
    """Writes the commit's files to `target`. Says what the repository could not supply."""
    own_index = {"GIT_INDEX_FILE": str(index)}
    target.mkdir(exist_ok=True)
    _git(root, "read-tree", "--no-recurse-submodules", commit, variables=own_index)
    # From the target, so that the commit's own .gitattributes apply.
    places = own_index | {"GIT_DIR": _git(root, "rev-parse", "--absolute-git-dir")}
    places["GIT_WORK_TREE"] = str(target)
    _git(target, *_WITHOUT_LFS, "checkout-index", "--all", variables=places)
    large = _names(_git(target, "ls-files", "-z", ":(attr:filter=lfs)", variables=places))
    store = _common_folder(root) / "lfs" / "objects" if large else root
    gaps = [f"{n}, which `git lfs fetch` gets" for n in large if not _fill_in(target / n, store)]
    for entry in _names(_git(root, "ls-tree", "-r", "-z", commit)):
        facts, _, name = entry.partition("\t")
        if facts.startswith("160000 ") and (root / name / ".git").exists():
            own, index = facts.split()[2], index.with_name("index-of-submodule")
            try:
                gaps += export(root / name, own, target / name, index)
            except GitError:
                gaps.append(f"the submodule {name}, until commit {own[:12]} is fetched into it")
    return gaps


def _fill_in(file: Path, store: Path) -> bool:
    """Replaces an LFS pointer with its content, if that has been downloaded."""
    is_small = not file.is_symlink() and file.stat().st_size <= _LFS_POINTER_BYTES
    if is_small and (match := _LFS_POINTER.match(file.read_bytes())):
        digest = match[1].decode()
        if not (content := store / digest[:2] / digest[2:4] / digest).exists():
            return False
        shutil.copyfile(content, file)
    return True


def make_repository(root: Path, commit: str, target: Path, index: Path) -> None:
    """Of an export, since builds ask git for their version. It borrows the objects of `root`."""
    own, theirs = target / ".git", _common_folder(root)
    objects = _git(root, "rev-parse", "--show-object-format")
    _git(target, "init", "--quiet", "--template=", f"--object-format={objects}")
    (own / "objects/info/alternates").write_bytes(os.fsencode(theirs.resolve() / "objects"))
    if (theirs / "shallow").exists():
        shutil.copyfile(theirs / "shallow", own / "shallow")
    index.rename(own / "index")
    _git(target, "update-ref", "--no-deref", "HEAD", commit)
    _git(
        target, "fetch", "--quiet", "--no-recurse-submodules", str(root), "refs/tags/*:refs/tags/*"
    )

"""Reading a user's repository. Nothing here writes to it, not even to refresh its index."""

import os
import subprocess
from collections.abc import Mapping
from pathlib import Path

# No hook, monitor or shared index may run or be written on our account.
_QUIET = ("core.hooksPath=/dev/null", "core.fsmonitor=false", "core.splitIndex=false")


class GitError(Exception):
    """Holds what git said."""


def _git(folder: Path, *arguments: str, variables: Mapping[str, str] | None = None) -> str:
    command = ["git", "--no-optional-locks", *(f for s in _QUIET for f in ("-c", s)), *arguments]
    try:
        done = subprocess.run(
            command, cwd=folder, env={**os.environ, **(variables or {})}, capture_output=True
        )
    except OSError as error:
        raise GitError(f"cannot run git: {error.strerror}") from None
    if done.returncode != 0:
        raise GitError(os.fsdecode(done.stderr).strip().removeprefix("fatal: "))
    return os.fsdecode(done.stdout).removesuffix("\n")


def root_of(folder: Path) -> Path:
    return Path(_git(folder, "rev-parse", "--show-toplevel")).resolve()


def commit_of(folder: Path, revision: str) -> str:
    return _git(folder, "rev-parse", "--verify", "--end-of-options", f"{revision}^{{commit}}")


def describe_head(folder: Path) -> str | None:
    try:
        has_changes = _git(folder, "status", "--porcelain", "--untracked-files=no")
        return commit_of(folder, "HEAD") + "-dirty" * bool(has_changes)
    except GitError:
        return None


def is_ignored(root: Path, path: Path) -> bool:
    try:
        return bool(_git(root, "check-ignore", "--", str(path)))
    except GitError:
        return False


def export(root: Path, commit: str, target: Path, index: Path) -> None:
    """Writes the commit's files to `target`, with those of any submodule that is at hand."""
    own_index = {"GIT_INDEX_FILE": str(index)}
    _git(root, "read-tree", "--no-recurse-submodules", commit, variables=own_index)
    _git(root, "checkout-index", "--all", f"--prefix={target}/", variables=own_index)
    for entry in _git(root, "ls-tree", "-r", "-z", commit).split("\0"):
        if entry.startswith("160000 "):
            facts, _, name = entry.partition("\t")
            if (root / name / ".git").exists():
                export(root / name, facts.split()[2], target / name, index)

"""Replacing a file whole, by way of a draft beside it that is locked while it is written."""

import contextlib
import fcntl
import os
import shutil
import uuid
from pathlib import Path

_NAME = ".kernelmark-{}.tmp"


def replace(target: Path, content: bytes) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    while not _try_to_replace(target, content):
        pass


def _try_to_replace(target: Path, content: bytes) -> bool:
    draft = target.with_name(_NAME.format(uuid.uuid4().hex))
    try:
        with draft.open("wb") as file:
            # Where a file system has no locks, no run can take this draft for abandoned either.
            with contextlib.suppress(OSError):
                fcntl.flock(file, fcntl.LOCK_EX)
            if not draft.exists():
                return False  # Another run cleared it just before it was locked.
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
            if target.exists():
                shutil.copymode(target, draft)
            draft.replace(target)
            return True
    finally:
        draft.unlink(missing_ok=True)


def clear_abandoned(folder: Path) -> None:
    """Removes the drafts of runs that were killed."""
    for draft in folder.glob(_NAME.format("*")):
        with contextlib.suppress(OSError), draft.open("r+b") as file:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            draft.unlink()

"""Folders that a run needs for a while. The next run clears those that a killed run has left."""

import contextlib
import fcntl
import itertools
import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from kernelmark.system.installed import cache_folder


def _parent() -> Path:
    # Some clusters' file systems do not show one node's locks to another.
    node = os.environ.get("SLURMD_NODENAME")
    return cache_folder() / (f"scratch-{node}" if node else "scratch")


@contextlib.contextmanager
def _claim(folder: Path) -> Iterator[bool]:
    """Says whether the folder was free. Linux releases the lock however its holder ends."""
    with folder.with_suffix(".lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            is_free = False
        else:
            is_free = True
            shutil.rmtree(folder, ignore_errors=True)
        yield is_free


@contextlib.contextmanager
def folder(name: str) -> Iterator[Path]:
    """An empty one, which is at the same path every time unless that is in use."""
    cache_folder().mkdir(parents=True, exist_ok=True, mode=0o700)
    _parent().mkdir(exist_ok=True)
    for number in itertools.count():
        with _claim(path := _parent() / f"{name}-{number}") as is_free:
            if is_free:
                try:
                    path.mkdir()
                    yield path
                finally:
                    shutil.rmtree(path, ignore_errors=True)
                return


def clear_abandoned() -> None:
    # A run that compiles nothing must work with no cache folder, or a read-only one.
    with contextlib.suppress(OSError):
        for path in filter(Path.is_dir, _parent().iterdir()):
            with _claim(path):
                pass

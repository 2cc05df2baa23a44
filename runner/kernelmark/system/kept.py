"""Folders that are kept from run to run, until those used least recently must make room."""

import contextlib
import fcntl
import os
import shutil
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO

from kernelmark.model import values
from kernelmark.model.errors import UsageError
from kernelmark.system.installed import cache_folder

SIZE_VARIABLE, USUAL_SIZE = "KERNELMARK_BUILDS_SIZE", "4Gi"

_SIZE = "size"  # Written last, so that it also marks a folder as whole.


def _most_bytes() -> int:
    try:
        return values.whole_number(os.environ.get(SIZE_VARIABLE) or USUAL_SIZE)
    except ValueError as error:
        raise UsageError(f"{SIZE_VARIABLE}: {error}") from None


def _lock_of(folder: Path) -> IO[str]:
    """Shared while the folder is in use, and exclusive while it is filled or removed."""
    return folder.with_suffix(".lock").open("a+")


def _bytes_in(folder: Path) -> int:
    files = (Path(parent, name) for parent, _, names in os.walk(folder) for name in names)
    return sum(file.lstat().st_size for file in files)


def _make_room(parent: Path, most: int) -> None:
    def recency(folder: Path) -> tuple[float, int]:
        try:
            return (folder / _SIZE).stat().st_mtime, int((folder / _SIZE).read_text())
        except (OSError, ValueError):
            return 0.0, most + 1  # Left unfinished.

    total, folders = 0, filter(Path.is_dir, parent.iterdir())
    for (_, size), folder in sorted(((recency(f), f) for f in folders), reverse=True):
        if (total := total + size) > most:
            with _lock_of(folder) as lock, contextlib.suppress(BlockingIOError):
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                (folder / _SIZE).unlink(missing_ok=True)
                shutil.rmtree(folder, ignore_errors=True)


@contextlib.contextmanager
def folder(key: str, fill: Callable[[Path], None]) -> Iterator[Path]:
    """`fill` is given the folder empty, unless an earlier run has left it whole."""
    most, parent = _most_bytes(), cache_folder() / "revisions"
    cache_folder().mkdir(parents=True, exist_ok=True, mode=0o700)
    parent.mkdir(exist_ok=True)
    path = parent / key
    try:
        with _lock_of(path) as lock:
            fcntl.flock(lock, fcntl.LOCK_SH)
            while not (path / _SIZE).exists():
                fcntl.flock(lock, fcntl.LOCK_EX)
                if not (path / _SIZE).exists():
                    shutil.rmtree(path, ignore_errors=True)
                    path.mkdir()
                    fill(path)
                    (path / _SIZE).write_text(str(_bytes_in(path)))
                fcntl.flock(lock, fcntl.LOCK_SH)
            (path / _SIZE).touch()
            yield path
    finally:
        _make_room(parent, most)


def discard(folder: Path) -> None:
    """It stays usable for now, and is filled again the next time."""
    (folder / _SIZE).unlink(missing_ok=True)

"""Saving reports so that a reader never meets half of one."""

import datetime
import os
import shutil
import tempfile
import time
import uuid
from collections.abc import Mapping
from pathlib import Path

import msgspec

from kernelmark.model.errors import UsageError
from kernelmark.report.model import Report


def default_report_path(hide_from_git: bool) -> Path:
    folder = Path("reports/runs")
    if hide_from_git and not folder.exists():
        OutputFile(folder / ".gitignore", {}).write(b"*\n")
    return folder / f"{datetime.datetime.now():%Y%m%d-%H%M%S}-{os.getpid()}.json"


class OutputFile:
    """Found to be writable when it is made, and then replaced whole or not at all."""

    def __init__(self, path: Path, sources: Mapping[Path, str]) -> None:
        """`sources` are the files that it must not replace, each with what it is."""
        self.path = path
        try:
            self._check(sources)
        except OSError as error:
            raise self._refusal(error) from None

    def _check(self, sources: Mapping[Path, str]) -> None:
        path = self.path
        # Renaming over a device or a pipe would remove it.
        self.is_stream = path.exists() and not path.is_file()
        if path.is_dir():
            raise UsageError(f"cannot write {path}: it is a folder")
        if path.exists() and not os.access(path, os.W_OK):
            raise UsageError(f"cannot write {path}: it is read-only")
        if self.is_stream:
            return
        for source, role in sources.items():
            if os.path.realpath(source) == os.path.realpath(path):
                raise UsageError(f"cannot write {path}: it is {role}")
        folder = next(parent for parent in path.resolve().parents if parent.exists())
        # With a byte in it, so that a full disk shows.
        with tempfile.TemporaryFile(dir=folder, buffering=0) as trial:
            trial.write(b"0")

    def _refusal(self, error: OSError) -> UsageError:
        return UsageError(f"cannot write {self.path}: {error.strerror}")

    def write(self, content: bytes) -> None:
        try:
            self.path.write_bytes(content) if self.is_stream else self._replace(content)
        except OSError as error:
            raise self._refusal(error) from None

    def _replace(self, content: bytes) -> None:
        target = self.path.resolve()
        target.parent.mkdir(parents=True, exist_ok=True)
        draft = target.with_name(f".kernelmark-{uuid.uuid4().hex}.tmp")
        try:
            with draft.open("wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            if target.exists():
                shutil.copymode(target, draft)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)


def encode(report: msgspec.Struct) -> bytes:
    return msgspec.json.format(msgspec.json.encode(report), indent=2) + b"\n"


class ReportFile:
    """Saved after each group while it is small, and then so that saving stays a small share."""

    _SMALL_BYTES = 256 << 10
    _SHARE = 0.05

    def __init__(self, file: OutputFile) -> None:
        self._file, self.path, self.is_stream = file, file.path, file.is_stream
        self._next_checkpoint = 0.0
        self.is_saved = False

    def is_due(self, seconds_ahead: float) -> bool:
        return time.monotonic() + seconds_ahead >= self._next_checkpoint

    def save(self, report: Report) -> None:
        """Leaves the file alone unless a case has passed or failed."""
        if report.benchmarks or report.failed:
            start = time.monotonic()
            self._file.write(content := encode(report))
            self.is_saved = True
            cost = time.monotonic() - start
            self._next_checkpoint = start + cost / self._SHARE * (len(content) > self._SMALL_BYTES)

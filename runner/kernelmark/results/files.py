"""Saving reports so that a reader never meets half of one."""

import datetime
import os
import tempfile
import time
from pathlib import Path

import msgspec

from kernelmark.errors import UsageError
from kernelmark.results.model import Report


def default_report_path() -> Path:
    return Path("reports/runs") / f"{datetime.datetime.now():%Y%m%d-%H%M%S}-{os.getpid()}.json"


class OutputFile:
    """Found to be writable when it is made, and then replaced whole or not at all."""

    def __init__(self, path: Path) -> None:
        self.path = path
        # Renaming over a device or a pipe would remove it.
        self.is_stream = path.exists() and not path.is_file()
        if path.is_dir():
            raise UsageError(f"cannot write {path}: it is a folder")
        if not self.is_stream:
            try:
                folder = next(parent for parent in path.resolve().parents if parent.exists())
                tempfile.TemporaryFile(dir=folder).close()
            except OSError as error:
                raise self._refusal(error) from None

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
        draft = target.with_name(f".{target.name}.{os.getpid()}.tmp")
        try:
            with draft.open("wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)


def encode(report: Report) -> bytes:
    return msgspec.json.format(msgspec.json.encode(report), indent=2) + b"\n"


class ReportFile:
    # Checkpoints take at most this share of a run, however long its report grows.
    _CHECKPOINT_SHARE = 0.02

    def __init__(self, path: Path) -> None:
        self._file = OutputFile(path)
        self._next_checkpoint = 0.0
        self.is_saved = False

    def checkpoint(self, report: Report) -> None:
        start = time.monotonic()
        if start >= self._next_checkpoint and not self._file.is_stream:
            self.save(report)
            self._next_checkpoint = start + (time.monotonic() - start) / self._CHECKPOINT_SHARE

    def save(self, report: Report) -> None:
        """Leaves the file alone unless a case has passed or failed."""
        if report.benchmarks or report.failed:
            self._file.write(encode(report))
            self.is_saved = True

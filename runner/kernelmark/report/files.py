"""Saving outputs so that a reader never meets half of one, and nothing else is lost to them."""

import datetime
import os
import tempfile
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import msgspec

from kernelmark.model.errors import UsageError
from kernelmark.report import drafts
from kernelmark.report.kinds import Kind
from kernelmark.report.model import Report, Row
from kernelmark.system import streams

# Gives the files that must not be replaced, each with what it is. A run learns of more as it goes.
InUse = Callable[[], Mapping[Path | str, str]]


def default_report_path(hide_from_git: bool) -> Path:
    folder = Path("reports/runs")
    if hide_from_git and not folder.exists():
        OutputFile(folder / ".gitignore", Kind("any file", Path.is_file), dict).write(b"*\n")
    return folder / f"{datetime.datetime.now():%Y%m%d-%H%M%S}-{os.getpid()}.json"


class OutputFile:
    """Found to be writable when it is made, and then replaced whole or not at all."""

    def __init__(self, path: Path, kind: Kind, in_use: InUse) -> None:
        self.path, self._kind, self._in_use = path, kind, in_use
        self._written: tuple[int, ...] | None = None
        try:
            self._descriptor = streams.redirected_to(path)
            # Renaming over a device, a pipe or the shell's log would remove it.
            is_special = path.exists() and not path.is_file()
            self.is_stream = is_special or self._descriptor is not None
            self._check_writable()
        except OSError as error:
            raise self._refusal(error.strerror) from None

    def _refusal(self, reason: str | None) -> UsageError:
        return UsageError(f"cannot write {self.path}: {reason}")

    def _check_writable(self) -> None:
        path = self.path
        if path.is_dir():
            raise self._refusal("it is a folder")
        if path.exists() and self._descriptor is None and not os.access(path, os.W_OK):
            raise self._refusal("it is read-only")
        if self.is_stream:
            return
        self._check_replaceable()
        folder = next(parent for parent in path.resolve().parents if parent.exists())
        drafts.clear_abandoned(folder)
        # With a byte in it, so that a full disk shows.
        with tempfile.TemporaryFile(dir=folder, buffering=0) as trial:
            trial.write(b"0")

    def _version(self) -> tuple[int, ...]:
        status = self.path.stat()
        return status.st_ino, status.st_size, status.st_mtime_ns

    def _check_replaceable(self) -> None:
        path, real = self.path, os.path.realpath(self.path)
        if path.exists() and self._version() == self._written:
            return
        for used, role in self._in_use().items():
            if os.path.realpath(used) == real:
                raise self._refusal(f"it is {role}")
        # An empty file, such as one from mktemp, has nothing to lose.
        if path.exists() and path.stat().st_size and not self._kind.matches(path):
            raise self._refusal(
                f"it exists and is not {self._kind.name}; name another file, or delete it first"
            )

    def write(self, content: bytes) -> None:
        try:
            if self.is_stream:
                target = self.path if self._descriptor is None else os.dup(self._descriptor)
                with streams.Stream(target, "a") as stream:
                    stream.write(content)
            else:
                self._check_replaceable()
                drafts.replace(self.path.resolve(), content)
                self._written = self._version()
        except OSError as error:
            raise self._refusal(error.strerror) from None


def _as_unicode(value: Any) -> Any:
    if isinstance(value, str):
        return value.encode(errors="backslashreplace").decode()
    if isinstance(value, dict):
        return {_as_unicode(key): _as_unicode(item) for key, item in value.items()}
    return list(map(_as_unicode, value)) if isinstance(value, list | tuple) else value


def as_builtins(report: msgspec.Struct) -> dict[str, Any]:
    """A path or a variable may hold bytes that are not UTF-8, which JSON cannot."""
    builtins: dict[str, Any] = _as_unicode(msgspec.to_builtins(report))
    # Google Benchmark's readers look for a counter among a row's own fields.
    for row in builtins.get("benchmarks", ()):
        row |= {k: v for k, v in row.get("counters", {}).items() if k not in Row.__struct_fields__}
    return builtins


def encode(report: msgspec.Struct) -> bytes:
    return msgspec.json.format(msgspec.json.encode(as_builtins(report)), indent=2) + b"\n"


class ReportFile:
    """Saved after each group while it is small, and then so that saving stays a small share."""

    _SMALL_BYTES = 256 << 10
    _SHARE = 0.05

    def __init__(self, file: OutputFile) -> None:
        self._file, self.path, self.is_stream = file, file.path, file.is_stream
        self._next_checkpoint = 0.0
        self.is_saved = False  # Whether the last attempt succeeded.

    def is_due(self, seconds_ahead: float) -> bool:
        return time.monotonic() + seconds_ahead >= self._next_checkpoint

    def save(self, report: Report) -> None:
        """Leaves the file alone unless a case has passed or failed."""
        if not report.is_empty:
            start, self.is_saved = time.monotonic(), False
            self._file.write(content := encode(report))
            self.is_saved = True
            cost = time.monotonic() - start
            self._next_checkpoint = start + cost / self._SHARE * (len(content) > self._SMALL_BYTES)

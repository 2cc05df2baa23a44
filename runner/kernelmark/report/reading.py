"""Opening saved reports: ours, of any released format, and Google Benchmark's."""

import json
from pathlib import Path

import msgspec

from kernelmark.model.errors import UsageError
from kernelmark.report import google
from kernelmark.report.model import FORMAT_VERSION, Report

MAX_REPORT_BYTES = 512 << 20
_FOREIGN = "is no report of kernelmark or Google Benchmark"


def _parse(path: Path) -> object:
    try:
        with path.open("rb") as file:
            is_too_large = path.stat().st_size > MAX_REPORT_BYTES
            content = b"" if is_too_large else file.read(MAX_REPORT_BYTES + 1)
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from None
    if is_too_large or len(content) > MAX_REPORT_BYTES:
        raise UsageError(f"{path}: a report may have at most {MAX_REPORT_BYTES >> 20} MiB")
    try:
        # This parser takes the bare NaN that Google Benchmark writes, and UTF-16.
        return json.loads(content, object_pairs_hook=google.keep_repeated_keys)
    except json.JSONDecodeError as error:
        if not error.doc.strip():
            raise UsageError(f"{path} is empty") from None
        if error.doc.lstrip().startswith("{"):
            raise UsageError(f"{path}:{error.lineno}: cut short or damaged ({error.msg})") from None
        raise UsageError(f"{path} {_FOREIGN}: it is not JSON") from None
    except (ValueError, RecursionError):
        raise UsageError(f"{path} {_FOREIGN}: it is not JSON") from None


def _in_nanoseconds(report: Report) -> Report:
    """Raises ValueError for a time that no run could have saved."""
    for row in report.headlines():
        if not all(1e-100 < time < 1e100 for time in row.time):
            raise ValueError(f"{row.name} has a time of {row.real_time}")
    report.benchmarks = [row.in_unit("ns") for row in report.benchmarks]
    return report


def read_report(path: Path) -> Report:
    return as_report(_parse(path), str(path))


def as_report(document: object, title: str) -> Report:
    if not isinstance(document, dict) or "benchmarks" not in document:
        raise UsageError(f"{title} {_FOREIGN}: it has no `benchmarks`")
    context = document.get("context")
    version = context.get("kernelmark_format") if isinstance(context, dict) else None
    if version not in (None, FORMAT_VERSION, str(FORMAT_VERSION)):
        raise UsageError(
            f"{title} has format {version!r}, but kernelmark reads {FORMAT_VERSION}; upgrade it"
        )
    try:
        if version:
            report = _in_nanoseconds(msgspec.convert(document, Report, strict=False))
        else:
            report = google.convert(document)
        # Half of a surrogate pair is valid in JSON, but is no text.
        msgspec.json.encode(report)
    except (msgspec.ValidationError, ValueError) as error:
        raise UsageError(f"{title} {_FOREIGN}, or is damaged: {error}") from None
    if report.is_empty:
        raise UsageError(f"{title} {_FOREIGN} with any results in it")
    return report

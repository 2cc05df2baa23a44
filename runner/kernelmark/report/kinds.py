"""Telling our own JSON files from others, since an output replaces only a file of its own kind."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import msgspec

from kernelmark.model.errors import UsageError
from kernelmark.report.model import Comparison
from kernelmark.report.reading import read_report


class Kind(NamedTuple):
    name: str
    matches: Callable[[Path], bool]


def report_kind(is_dry_run: bool) -> Kind:
    """A measured report may replace that of a dry run, but not the other way round."""

    def matches(path: Path) -> bool:
        try:
            return read_report(path).is_dry_run or not is_dry_run
        except UsageError:
            return False

    return Kind("the report of a dry run" if is_dry_run else "a report", matches)


def merged_kind(is_dry_run: bool) -> Kind:
    """In `bench merge 1.json 2.json`, the first is a part, and the output has been forgotten."""
    usual = report_kind(is_dry_run)
    return Kind(
        "a whole run's report",
        lambda path: usual.matches(path) and "shard" not in read_report(path).context,
    )


def _is_comparison(path: Path) -> bool:
    try:
        return bool(msgspec.json.decode(path.read_bytes(), type=Comparison))
    except (msgspec.DecodeError, ValueError, RecursionError):
        return False


COMPARISON = Kind("a comparison", _is_comparison)

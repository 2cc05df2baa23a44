"""Telling our own views from other files, since an output replaces only a file of its own kind."""

import re
from pathlib import Path

from kernelmark.report.kinds import Kind

_MOST_READ_BYTES = 64 << 20
_TALLY = rb"\d+ cases? passed, \d+ failed, \d+ skipped"


def _kind(name: str, pattern: bytes) -> Kind:
    def matches(path: Path) -> bool:
        with path.open("rb") as file:
            return bool(re.search(pattern, file.read(_MOST_READ_BYTES), re.MULTILINE))

    return Kind(name, matches)


VIEW_KINDS = {
    "console": _kind("the tables of a run", rb"^(UNFINISHED.*)?%b$" % _TALLY),
    # Google Benchmark's own has the same columns, below some lines about the machine.
    "csv": _kind("a CSV view", rb"^name,(iterations,real_time,cpu_time|status,message,old_time),"),
    "html": _kind("an HTML view", rb"\A<!doctype html>\n(.*\n){,9}<title>kernelmark report<"),
    "markdown": _kind(
        "a Markdown view",
        rb"\A### .*\n\n\*\*.*(%b\*\*$|\*\*\n\n\((paired\)|separate runs))" % _TALLY,
    ),
}

"""What a table says of its Limit column."""

from collections.abc import Sequence
from string import ascii_lowercase

from kernelmark.report.model import Row


def _meaning(row: Row) -> str:
    """Nothing for the memory limit of a built-in operation, which is the usual one."""
    if row.limit_fraction is None:
        return f"No Limit: {row.limit_note}" if row.limit_note else ""
    if not (row.flops_per_second or row.limit_note):
        return ""
    kind = "memory"
    if row.limit_kind == "compute":
        kind = f"compute, at the {row.peak_format} peak of {row.peak_kernel}"
    return "; ".join(filter(None, (f"Limit is {kind}", row.limit_note or "")))


class LimitLegend:
    """Where a table's rows differ, a letter refers each to its line of the legend."""

    def __init__(self, rows: Sequence[Row]) -> None:
        meanings = dict.fromkeys(map(_meaning, rows))
        letters = ascii_lowercase if len(meanings) > 1 else ""
        self._marks = {
            meaning: letter and f"({letter})"
            for number, meaning in enumerate(filter(None, meanings))
            for letter in [letters[number : number + 1]]
        }

    def mark(self, row: Row) -> str:
        return self._marks.get(_meaning(row), "")

    def lines(self) -> list[str]:
        return [f"{mark} {meaning}".lstrip() for meaning, mark in self._marks.items()]

"""The findings as Markdown tables, followed by every miss."""

from collections import Counter
from typing import NamedTuple

from .faults import FP16, TF32
from .judging import OUTCOMES, Finding

_LEAST_CAUGHT, _MOST_INACCURATE = 0.995, 0.02


class Row(NamedTuple):
    problem: str
    kernel: str
    finding: Finding


def _table(headings: tuple[str, str], rows: list[Row], everything: list[Row]) -> None:
    def line(*cells: object) -> None:
        print("|", " | ".join(map(str, cells)), "|")

    print()
    line(*headings, *map(str.capitalize, OUTCOMES), "allclose refuses")
    print("|---" * (len(OUTCOMES) + 3) + "|")
    for kernel in (*dict.fromkeys(row.kernel for row in everything), "**All**"):
        findings = [row.finding for row in rows if kernel in (row.kernel, "**All**")]
        counts = Counter(finding.outcome for finding in findings)
        changed = sum(finding.changes_output for finding in findings)
        refused = sum(finding.fails_allclose for finding in findings)
        line(kernel, changed, *(counts[outcome] for outcome in OUTCOMES), refused)
    print()


def _list(label: str, rows: list[Row]) -> None:
    for problem, kernel, finding in rows:
        detail = finding.mismatch or f"{finding.accuracy.bits_lost:.1f} bits lost"
        print(f"- {label}: {problem}, {kernel}: {finding.outcome} ({detail})")


def show(faults: list[Row], honest: list[Row]) -> bool:
    """Gives whether the targets are met."""
    changed = [row for row in faults if row.finding.changes_output]
    _table(("Planted fault", "Changes the output in"), changed, faults)
    missed = [row for row in changed if row.finding.outcome == "accurate"]
    caught = 1 - len(missed) / len(changed)
    refused = sum(row.finding.fails_allclose for row in changed) / len(changed)
    print(f"{caught:.2%} fail to read as accurate; allclose refuses {refused:.2%}.")
    _list("Missed", missed)
    for name in (TF32, FP16):
        own = [row for row in changed if row.kernel == name]
        formats = Counter(
            row.finding.accuracy.like_format for row in own if row.finding.outcome == "inaccurate"
        )
        if formats:
            print(f"{name}, where inaccurate, is said to be like: {dict(formats.most_common())}")
        _list("Too harsh", [row for row in own if row.finding.outcome == "wrong"])

    _table(("Honest implementation", "Differs bitwise in"), honest, honest)
    counts = Counter(row.finding.outcome for row in honest)
    # Those that agree bit for bit would only flatter the share.
    share = counts["inaccurate"] / max(1, sum(row.finding.changes_output for row in honest))
    print(
        f"Of {len(honest)}, {counts['wrong']} read wrong and {counts['inaccurate']} inaccurate, "
        f"which is {share:.2%} of those that differ."
    )
    _list("Honest", [row for row in honest if row.finding.outcome != "accurate"])
    return caught >= _LEAST_CAUGHT and not counts["wrong"] and share <= _MOST_INACCURATE

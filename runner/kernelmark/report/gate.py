"""Judging all the changes of a comparison together."""

import statistics
from collections.abc import Iterable

from msgspec.structs import replace

from kernelmark.model.case import MINIMUM_EFFECT
from kernelmark.report.model import Change, Comparison
from kernelmark.stats.intervals import significant_together


def _judge(cases: list[Change], fail_above: float, is_paired: bool) -> None:
    for change in cases:
        change.fails_gate, change.undecided = change.got_worse, change.not_compared
    timed = [change for change in cases if change.speedup]
    proven = significant_together([1.0 if c.p_value is None else c.p_value for c in timed])
    for change, is_proven in zip(timed, proven, strict=True):
        if (growth := 1 / (change.speedup or 1) - 1) > fail_above:
            change.fails_gate |= is_proven
            # With a margin below the least effect, noise alone would often leave it open.
            is_slight = change.verdict == "same" or (is_paired and growth <= MINIMUM_EFFECT)
            change.undecided = not (change.fails_gate or is_slight)


def concluded(comparison: Comparison, changes: Iterable[Change]) -> Comparison:
    """With those changes as its cases, and with their mean and the outcome of its gate."""
    cases = [replace(change) for change in changes]
    speedups = [change.speedup for change in cases if change.speedup]
    mean = statistics.geometric_mean(speedups) if speedups else None
    result = replace(comparison, cases=cases, geometric_mean=mean)
    if comparison.fail_above is not None:
        _judge(cases, comparison.fail_above, comparison.paired)
        has_failed, is_open = any(c.fails_gate for c in cases), any(c.undecided for c in cases)
        result.passed, result.undecided = not (has_failed or is_open), is_open and not has_failed
    return result

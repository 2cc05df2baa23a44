"""What changed between two sets of results, and whether that fails the gate."""

import statistics
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from msgspec import UNSET

from kernelmark.model.case import MINIMUM_EFFECT
from kernelmark.report.model import Change, Comparison, Failure, Report, Row, Skip
from kernelmark.stats.intervals import Evidence, significant_together, verdict

Result = Row | Failure | Skip


@dataclass(frozen=True)
class Side:
    title: str
    results: Mapping[str, Result]
    # Where a result is filed under the other side's name for its case, its own.
    own_names: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def of(cls, title: str, report: Report) -> "Side":
        passed: dict[str, Result] = {row.run_name: row for row in report.headlines()}
        return cls(
            title,
            passed
            | {other.name: other for other in report.skipped}
            | {failure.name: failure for failure in report.failed},
        )


def _uncompared(name: str, old: Result | None, new: Result | None, old_title: str) -> Change:
    change = Change(name=name, status="added")
    if isinstance(old, Row):
        change.old_time, change.old_error = old.real_time, old.relative_error
    if isinstance(new, Row):
        change.new_time, change.new_error = new.real_time, new.relative_error
    if isinstance(new, Failure):
        change.status, change.message = "failed", f"{new.status}: {new.message}"
        if isinstance(old, Failure):
            change.message = f"as before, {change.message}"
    elif new is None:
        change.status = "removed"
    elif isinstance(new, Skip):
        change.status, change.message = "skipped", new.message
    elif isinstance(old, Failure):
        change.status, change.message = "fixed", f"{old.status} in {old_title}: {old.message}"
    elif isinstance(old, Skip):
        change.status, change.message = "skipped", f"in {old_title}: {old.message}"
    return change


def _judge(change: Change, old: Result | None, new: Result | None) -> None:
    """All that decides a gate but a case's time."""
    if isinstance(new, Failure):
        change.fails_gate = not isinstance(old, Failure)
    elif isinstance(old, Row) and isinstance(new, Row) and new.inaccurate and not old.inaccurate:
        change.fails_gate, change.message = True, "was accurate, and is now inaccurate"
    elif old and new and change.status == "skipped":
        change.undecided = isinstance(old, Row) or isinstance(new, Row)


def _judge_times(compared: list[tuple[Change, Evidence]], fail_above: float, paired: bool) -> None:
    proven = significant_together([evidence.chance for _, evidence in compared])
    for (change, evidence), is_proven in zip(compared, proven, strict=True):
        if 1 / evidence.speedup.value > 1 + fail_above:
            change.fails_gate |= is_proven
            # With a margin below the least effect, noise alone would often leave it open.
            is_slight = paired and 1 / evidence.speedup.value <= 1 + MINIMUM_EFFECT
            change.undecided = not (change.fails_gate or is_slight or change.verdict == "same")


def compare(
    old: Side,
    new: Side,
    weigh: Callable[[Row, Row], tuple[Evidence, float]],
    fail_above: float | None,
    paired: bool,
    notes: list[str],
    not_compared: Mapping[str, str] | None = None,
) -> Comparison:
    """`weigh` gives the evidence on a case that passed on both sides, and its minimum effect.

    `not_compared` gives the reason for each case that should have been, and could not.
    """
    cases, compared = [], []
    for name in {**new.results, **old.results}:
        before, after = old.results.get(name), new.results.get(name)
        cases.append(change := _uncompared(name, before, after, old.title))
        change.old_name = old.own_names.get(name, UNSET) if before else UNSET
        if (reason := (not_compared or {}).get(name)) and not isinstance(after, Failure):
            change.status, change.message, change.old_time = "skipped", reason, None
            change.undecided = fail_above is not None
            continue
        if isinstance(before, Row) and isinstance(after, Row):
            evidence, min_effect = weigh(before, after)
            change.status, change.verdict = "compared", verdict(evidence.speedup, min_effect)
            change.speedup, change.speedup_low, change.speedup_high = evidence.speedup
            compared.append((change, evidence))
        if fail_above is not None:
            _judge(change, before, after)
    if fail_above is not None:
        _judge_times(compared, fail_above, paired)
    has_failed, is_open = any(c.fails_gate for c in cases), any(c.undecided for c in cases)
    speedups = [evidence.speedup.value for _, evidence in compared]
    return Comparison(
        old=old.title,
        new=new.title,
        paired=paired,
        cases=cases,
        geometric_mean=statistics.geometric_mean(speedups) if speedups else None,
        notes=[*notes, *_warnings(old), *_warnings(new)],
        fail_above=fail_above,
        passed=None if fail_above is None else not (has_failed or is_open),
        undecided=is_open and not has_failed,
    )


def _warnings(side: Side) -> list[str]:
    rows = (result for result in side.results.values() if isinstance(result, Row))
    return list(dict.fromkeys(f"In {side.title}, {text}" for row in rows for text in row.warnings))

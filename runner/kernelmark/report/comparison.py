"""What changed between two sets of results."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from msgspec import UNSET

from kernelmark.report.gate import concluded
from kernelmark.report.model import Change, Comparison, Failure, Report, Row, Skip
from kernelmark.stats.intervals import Evidence, verdict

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


def _note_losses(change: Change, old: Result | None, new: Result | None) -> None:
    if isinstance(new, Failure):
        change.got_worse = not isinstance(old, Failure)
    elif isinstance(old, Row) and isinstance(new, Row) and new.inaccurate and not old.inaccurate:
        change.got_worse, change.message = True, "was accurate, and is now inaccurate"
    elif old and new and change.status == "skipped":
        change.not_compared = isinstance(old, Row) or isinstance(new, Row)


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
    cases = []
    for name in {**new.results, **old.results}:
        before, after = old.results.get(name), new.results.get(name)
        cases.append(change := _uncompared(name, before, after, old.title))
        change.old_name = old.own_names.get(name, UNSET) if before else UNSET
        if (reason := (not_compared or {}).get(name)) and not isinstance(after, Failure):
            change.status, change.message, change.old_time = "skipped", reason, None
            change.not_compared = True
            continue
        if isinstance(before, Row) and isinstance(after, Row):
            evidence, min_effect = weigh(before, after)
            change.status, change.verdict = "compared", verdict(evidence.speedup, min_effect)
            change.speedup, change.speedup_low, change.speedup_high = evidence.speedup
            change.p_value = evidence.chance
        _note_losses(change, before, after)
    blank = Comparison(
        old=old.title,
        new=new.title,
        paired=paired,
        cases=[],
        geometric_mean=None,
        notes=[*notes, *_warnings(old), *_warnings(new)],
        fail_above=fail_above,
        passed=None,
    )
    return concluded(blank, cases)


def _warnings(side: Side) -> list[str]:
    rows = (result for result in side.results.values() if isinstance(result, Row))
    return list(dict.fromkeys(f"In {side.title}, {text}" for row in rows for text in row.warnings))

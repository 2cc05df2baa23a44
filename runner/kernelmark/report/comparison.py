"""What changed between two sets of results, and whether that fails the gate."""

import math
import statistics
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

from kernelmark.model.case import MINIMUM_EFFECT
from kernelmark.model.errors import UsageError
from kernelmark.report.model import Change, Comparison, Failure, Report, Row, Skip
from kernelmark.stats.intervals import Evidence, significant_together, unpaired_speedup, verdict

Result = Row | Failure | Skip

_CIRCUMSTANCES = ("host_name", "num_cpus", "caches", "library_build_type", "cpu_scaling_enabled")
_CIRCUMSTANCE_ENDINGS = ("_model", "_instruction_set", "_compiler", "_flags", "_driver", "_version")


@dataclass(frozen=True)
class Side:
    title: str
    results: Mapping[str, Result]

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


def compare(
    old: Side,
    new: Side,
    weigh: Callable[[Row, Row], tuple[Evidence, float]],
    fail_above: float | None,
    paired: bool,
    notes: list[str],
) -> Comparison:
    """`weigh` gives the evidence on a case that passed on both sides, and its minimum effect."""
    cases, compared = [], []
    for name in {**new.results, **old.results}:
        before, after = old.results.get(name), new.results.get(name)
        cases.append(change := _uncompared(name, before, after, old.title))
        if isinstance(before, Row) and isinstance(after, Row):
            evidence, min_effect = weigh(before, after)
            change.status, change.verdict = "compared", verdict(evidence.speedup, min_effect)
            change.speedup, change.speedup_low, change.speedup_high = evidence.speedup
            compared.append((change, evidence))
        elif fail_above is not None:
            change.fails_gate = isinstance(after, Failure) and not isinstance(before, Failure)
    if fail_above is not None:
        proven = significant_together([evidence.chance for _, evidence in compared])
        for (change, evidence), is_proven in zip(compared, proven, strict=True):
            change.fails_gate = is_proven and 1 / evidence.speedup.value > 1 + fail_above
    speedups = [evidence.speedup.value for _, evidence in compared]
    return Comparison(
        old=old.title,
        new=new.title,
        paired=paired,
        cases=cases,
        geometric_mean=statistics.geometric_mean(speedups) if speedups else None,
        notes=[*notes, *_warnings(old), *_warnings(new)],
        fail_above=fail_above,
        passed=None if fail_above is None else not any(change.fails_gate for change in cases),
    )


def _warnings(side: Side) -> list[str]:
    rows = (result for result in side.results.values() if isinstance(result, Row))
    return list(dict.fromkeys(f"In {side.title}, {text}" for row in rows for text in row.warnings))


def differences(old: Report, new: Report) -> Iterator[str]:
    """In the hardware and the software, as far as both reports describe them."""
    for key, before in old.context.items():
        after = new.context.get(key, before)
        if key == "mhz_per_cpu" and isinstance(before, int) and isinstance(after, int):
            # Some systems give the clock of the moment.
            is_different = not math.isclose(before, after, rel_tol=0.1)
        else:
            matters = key in _CIRCUMSTANCES or key.endswith(_CIRCUMSTANCE_ENDINGS)
            is_different = matters and before != after
        if is_different:
            yield (
                "The caches differ" if key == "caches" else f"{key} differs: {before}, now {after}"
            )


def compare_saved(
    old: tuple[str, Report],
    new: tuple[str, Report],
    fail_above: float | None = None,
    min_effect: float | None = None,
    drift: float | None = None,
) -> Comparison:
    """Each side is a title and its report."""
    effect = MINIMUM_EFFECT if min_effect is None else min_effect

    def weigh(before: Row, after: Row) -> tuple[Evidence, float]:
        allowed = max(before.usual_drift, after.usual_drift) if drift is None else drift
        return unpaired_speedup(before.time, after.time, allowed), effect

    notes = list(differences(old[1], new[1]))
    notes += [f"{title} is of an unfinished run" for title, r in (old, new) if r.is_incomplete]
    return compare(Side.of(*old), Side.of(*new), weigh, fail_above, False, notes)


def compare_reports(
    old: tuple[str, Report],
    new: tuple[str, Report],
    fail_above: float | None,
    min_effect: float | None,
    drift: float | None,
) -> Comparison:
    """The same, but raises UsageError where the comparison would mislead."""
    for title, report in (old, new):
        if report.is_dry_run:
            raise UsageError(f"{title} is of a dry run, whose times cannot be compared")
        if report.is_incomplete and fail_above is not None:
            raise UsageError(
                f"{title} is of an unfinished run; finish it with `bench run --resume`"
            )
    if not Side.of(*old).results.keys() & Side.of(*new).results.keys():
        raise UsageError(f"{old[0]} and {new[0]} have no case in common; `bench report` shows each")
    return compare_saved(old, new, fail_above, min_effect, drift)

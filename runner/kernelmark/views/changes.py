"""A comparison as a table."""

from collections import Counter
from collections.abc import Iterator

from kernelmark.report.model import Change, Comparison
from kernelmark.views import units
from kernelmark.views.sheets import Cell, Line, Sheet, Tone, speedup_of, time_cell

_TONES: dict[str | None, Tone] = {"faster": "good", "slower": "bad"}
_NOISE = "which noise could explain; run again on a quieter machine"
_DRIFT = (
    "which drift between runs could explain; use `bench run --against`, or give this machine's "
    "own --drift"
)


def _errors(change: Change) -> tuple[str, str]:
    old, new = (
        "none" if error is None else units.error(error)
        for error in (change.old_error, change.new_error)
    )
    return old, new


def _line(change: Change, unit: str | None) -> Line | None:
    if not (speedup := speedup_of(change)):
        return None
    old, new = _errors(change)
    cells = [
        Cell(change.name),
        time_cell(change.old_time, unit),
        time_cell(change.new_time, unit),
        Cell(units.change(speedup.value), 1 / speedup.value),
        Cell(f"{units.change(speedup.high)} to {units.change(speedup.low)}", speedup=speedup),
        Cell(change.verdict or ""),
        Cell(f"{old} to {new}" if old != new else new.replace("none", ""), change.new_error),
    ]
    return Line(cells, _TONES.get(change.verdict, ""))


def _was_never_run(change: Change) -> bool:
    return change.status == "skipped" and change.old_time is None and change.new_time is None


def _gate_remarks(comparison: Comparison) -> Iterator[str]:
    for change in comparison.cases:
        slowdown = f"{units.change(change.speedup)} in time" if change.speedup else ""
        if change.fails_gate:
            how = f"{change.message or slowdown}" if slowdown else "newly fails"
            yield f"REGRESSION {change.name}: {how}"
        elif change.undecided and not slowdown:
            yield f"UNDECIDED {change.name}: not compared; mend the cause, or leave the case out"
        elif change.undecided:
            doubt = _NOISE if comparison.paired else _DRIFT
            yield f"UNDECIDED {change.name}: {slowdown}, {doubt}"


def _conclusion(comparison: Comparison) -> tuple[str, Tone]:
    kinds = Counter(change.verdict or change.status for change in comparison.cases)
    text = ", ".join(f"{count} {kind}" for kind, count in kinds.items()) or "no case"
    if mean := comparison.geometric_mean:
        text += (
            f". Geometric mean: {units.change(mean)} in time, a speed-up of {units.factor(mean)}"
        )
        if not kinds.keys() & {"faster", "slower"}:
            text += ", though no case shows a change"
    if comparison.fail_above is None or (comparison.passed and not mean):
        return text, ""
    outcome = (
        "passed" if comparison.passed else "is UNDECIDED" if comparison.undecided else "FAILED"
    )
    gate = f"The {100 * comparison.fail_above:g}% gate {outcome}"
    return f"{gate}: {text}", "good" if comparison.passed else "bad"


def comparison_sheet(comparison: Comparison, unit: str | None = None) -> Sheet:
    sheet = Sheet(
        f"{comparison.new} against {comparison.old}",
        "(paired)" if comparison.paired else "(separate runs, so intervals allow for drift)",
        ("Case", "Old", "New", "Change", "95% interval", "Verdict", "Error"),
        [line for change in comparison.cases if (line := _line(change, unit))],
        conclusion=_conclusion(comparison),
    )
    for change in comparison.cases:
        if change.status != "compared" and not _was_never_run(change):
            text = f"{change.status.capitalize()} {change.name}" + f": {change.message}" * bool(
                change.message
            )
            sheet.remarks.append((text, "bad" if change.status == "failed" else "doubtful"))
        elif change.old_name:
            sheet.remarks.append((f"{change.name} was {change.old_name}", ""))
    for message, count in Counter(c.message for c in comparison.cases if _was_never_run(c)).items():
        sheet.remarks.append((f"Skipped {units.count(count, 'case')}: {message}", "doubtful"))
    sheet.remarks += [(note, "doubtful") for note in comparison.notes]
    sheet.remarks += [(text, "bad") for text in _gate_remarks(comparison)]
    return sheet

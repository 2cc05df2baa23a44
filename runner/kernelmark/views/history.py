"""A history as tables: the commits that changed a case, and each case's trend."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence

from kernelmark.report.model import Report, Step
from kernelmark.views import units
from kernelmark.views.sheets import Cell, Line, Sheet, Tone, speedup_of

_BARS = "▁▂▃▄▅▆▇█"
_NO_BAR = "."
_MOST_BARS = 40
# The bars span at least this factor, so that noise looks flat.
_LEAST_SPAN = 1.1


def trends(steps: Sequence[Step]) -> dict[str, list[float]]:
    """For each case, its time over the first: before the first comparison, and after each.

    Only proven changes move it, since the errors of all the others would add up.
    """
    comparisons = [step.comparison for step in steps if step.comparison]
    factors: dict[str, dict[int, float]] = {}
    for index, comparison in enumerate(comparisons):
        for change in comparison.cases:
            if change.speedup:
                is_proven = change.verdict in ("faster", "slower")
                factors.setdefault(change.name, {})[index] = change.speedup if is_proven else 1.0
    found = {}
    for name, own in factors.items():
        found[name] = times = [1.0]
        for index in range(len(comparisons)):
            times.append(times[-1] / own.get(index, 1.0))
    return found


def _bars(times: Sequence[float], is_timed: Sequence[bool]) -> str:
    count, least = min(len(times), _MOST_BARS), min(times)
    span = math.log(max(max(times) / least, _LEAST_SPAN))
    shown = (at * (len(times) - 1) // (count - 1) for at in range(count))
    heights = ((at, round(math.log(times[at] / least) / span * (len(_BARS) - 1))) for at in shown)
    return "".join(_BARS[height] if is_timed[at] else _NO_BAR for at, height in heights)


def _error_line(message: str) -> str:
    """The first line of a build's message only says that it failed."""
    first, *rest = message.strip().splitlines() or [""]
    return next((line for line in rest if "error" in line.lower()), (first, *rest)[-1])


def _events(steps: Sequence[Step]) -> Iterator[tuple[str, Tone]]:
    unmeasured: list[str] = []
    for step in steps:
        commit = f"{step.commit[:10]} {step.subject}"
        if not step.comparison:
            unmeasured.append(step.commit[:10])
            yield f"Stepped over {commit}: {_error_line(step.message)}", "doubtful"
            continue
        others = f" (or in {', '.join(unmeasured)}, before it)" * bool(unmeasured)
        unmeasured = []
        for change in step.comparison.cases:
            cause = _error_line(change.message)
            if change.verdict in ("faster", "slower") and (speedup := speedup_of(change)):
                interval = f"{units.change(speedup.high)} to {units.change(speedup.low)}"
                text = f"{change.name} {units.change(speedup.value)} in time ({interval})"
                tone: Tone = "bad" if change.verdict == "slower" else "good"
                yield f"{change.verdict.upper()} in {commit}{others}: {text} {cause}".rstrip(), tone
            elif change.got_worse:
                yield f"FAILED in {commit}: {change.name}, {cause}", "bad"
            elif change.status == "added":
                yield f"New in {commit}, and not compared before it: {change.name}", "doubtful"


def _never_compared(steps: Sequence[Step]) -> Iterator[tuple[str, Tone]]:
    changes = [change for step in steps if step.comparison for change in step.comparison.cases]
    compared = {change.name for change in changes if change.speedup}
    for name, change in {c.name: c for c in changes if c.name not in compared}.items():
        yield f"Never compared: {name}, {change.message or change.status}", "doubtful"


def history_sheets(report: Report) -> list[Sheet]:
    if not (steps := report.history):
        return []
    measured = [step.comparison for step in steps if step.comparison]
    changing = [c for c in measured if any(x.verdict in ("faster", "slower") for x in c.cases)]
    sheet = Sheet(
        "History",
        f"{measured[0].old} to {measured[-1].new}; a higher bar is slower" if measured else "",
        ("Case", "Trend", "In all"),
        remarks=[*_events(steps), *_never_compared(steps)],
    )
    timed = [{c.name for c in first.cases if c.old_time} for first in measured[:1]]
    timed += [{c.name for c in comparison.cases if c.new_time} for comparison in measured]
    ends = {c.name: c.speedup for c in report.comparison.cases} if report.comparison else {}
    for name, times in trends(steps).items():
        is_timed = [name in own for own in timed]
        speedup = ends.get(name) or 1 / times[-1]
        cells = [Cell(name), Cell(_bars(times, is_timed)), Cell(units.change(speedup), 1 / speedup)]
        sheet.lines.append(Line(cells))
    tally = f"{len(changing)} of {units.count(len(measured), 'measured commit')} changed a time"
    sheet.conclusion = (f"UNFINISHED: {tally}", "bad") if report.is_incomplete else (tally, "")
    return [sheet]

"""What a search found: its leaders, the effect of each define, and the winners of all shapes."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from kernelmark.model.values import Value, as_python
from kernelmark.report.model import Report, Row
from kernelmark.report.searches import Search, Trial, Winner, best_single_choice, by_entry
from kernelmark.views import units
from kernelmark.views.sheets import Cell, Line, Sheet, Tone, time_cell

_LEADERS_SHOWN = 5
_MOST_MESSAGES = 10
_NUMBERS = re.compile(r"0x[\da-f]+|[-+]?\d[\d.,]*(?:e[-+]?\d+)?|\bnan\b|\binf\b")


def _title(search: Search) -> tuple[str, str]:
    place = search.backend + f", {search.threads} threads" * (search.threads > 1)
    return f"{search.suite}/{search.kernel}", f"{units.params(search.params)}  ({place})".lstrip()


def _tally(search: Search) -> str:
    counts = Counter(trial.status for trial in search.trials if trial.status != "timed")
    refused = ", ".join(f"{count} {status}" for status, count in counts.items())
    tried = f"Tried {len(search.trials)} of {units.count(search.variants, 'variant')}"
    return f"{tried} in {search.seconds:.1f} s" + f": {refused}" * bool(refused)


def leader_board(search: Search, unit: str | None) -> Sheet:
    """While the search goes on."""
    title = " ".join(_title(search))
    sheet = Sheet(
        f"{title}:", f"{len(search.trials)} of {search.variants} tried", ("Leading", "Time")
    )
    for time, trial in search.ranking()[:_LEADERS_SHOWN]:
        sheet.lines.append(Line([Cell(units.params(trial.defines)), time_cell(time, unit)]))
    return sheet


def effects(search: Search) -> dict[str, dict[Value, float]]:
    """For each value of each define that varies, the best speed with it, as a share of the best."""
    found: dict[str, dict[Value, float]] = {}
    ranking = search.ranking()
    for time, trial in ranking:
        for name, value in trial.defines.items():
            found.setdefault(name, {}).setdefault(value, ranking[0][0] / time)

    def order(entry: tuple[Value, float]) -> tuple[float, str]:
        number = as_python(entry[0])
        return number if isinstance(number, int | float) else 0, str(entry[0])

    return {
        n: dict(sorted(shares.items(), key=order)) for n, shares in found.items() if len(shares) > 1
    }


def _refusals(search: Search) -> Iterator[tuple[str, Tone]]:
    """Each distinct message once. Those that differ only in their numbers count as one."""
    alike: dict[tuple[str, str], list[Trial]] = {}
    for trial in search.trials:
        if trial.message:
            alike.setdefault((trial.status, _NUMBERS.sub("", trial.message)), []).append(trial)
    for first, *others in list(alike.values())[:_MOST_MESSAGES]:
        who = units.params(first.defines) + f" and {len(others)} more" * bool(others)
        tone: Tone = "doubtful" if first.status in ("invalid", "inaccurate") else "bad"
        yield f"{first.status.upper()} {who}: {first.message}", tone
    if (left := len(alike) - _MOST_MESSAGES) > 0:
        yield f"The report has {units.count(left, 'more message')}.", "doubtful"


def _search_sheet(search: Search, winner: Winner | None) -> Sheet:
    sheet = Sheet(*_title(search), ("Define", "Value", "Best speed with it"), is_chart=True)
    for name, shares in effects(search).items():
        for value, share in shares.items():
            bar = Cell(units.percent(share), share, share)
            sheet.lines.append(Line([Cell(name), Cell(str(value)), bar]))
    sheet.remarks = [(_tally(search), ""), *_refusals(search)]
    sheet.conclusion = "No winner, since no variant passed all the checks", "bad"
    if ranking := search.ranking():
        leader = units.params(ranking[0][1].defines)
        sheet.conclusion = f"No winner yet; {leader} leads, and --resume gives it its final", "bad"
    if winner:
        sheet.remarks += [(f"Tie: {units.params(tie)}", "") for tie in winner.ties]
        sheet.remarks += [(text, "") for text in (winner.flags, winner.triton_config) if text]
        sheet.conclusion = f"Winner: {units.params(winner.defines)}", "good"
    return sheet


def _shapes_sheet(
    searches: Sequence[Search],
    winners: Mapping[object, Winner],
    rows: Mapping[str, Row],
    unit: str | None,
) -> Sheet:
    headings = ("Shape", "Winner", "Time", "Limit", "Single choice")
    sheet, choice = (
        Sheet(_title(searches[0])[0], "over all shapes", headings),
        best_single_choice(searches),
    )
    for number, search in enumerate(searches):
        cells = [Cell(units.params(search.params)), Cell("none"), Cell(), Cell(), Cell()]
        if (winner := winners.get(search.place)) and (row := rows.get(winner.name)):
            cells[1:3] = Cell(units.params(winner.defines)), time_cell(row.real_time, unit)
            if fraction := row.limit_fraction:
                cells[3] = Cell(units.percent(fraction), fraction, fraction)
        if choice:
            cells[4] = Cell(units.change(1 / choice.slowdowns[number]), choice.slowdowns[number])
        sheet.lines.append(Line(cells))
    sheet.conclusion = "No single variant is known to pass at every shape", "doubtful"
    if choice:
        usual, worst = (units.change(1 / s) for s in (choice.mean_slowdown, max(choice.slowdowns)))
        text = f"{units.params(choice.defines)} (time {usual} on average, {worst} at worst)"
        sheet.conclusion = f"Best single choice: {text}", "good"
    return sheet


def search_sheets(report: Report, unit: str | None) -> Iterator[Sheet]:
    winners: dict[object, Winner] = {winner.place: winner for winner in report.winners or ()}
    rows = {row.run_name: row for row in report.headlines()}
    for searches in by_entry(report.searches or ()):
        for search in searches:
            yield _search_sheet(search, winners.get(search.place))
        if len(searches) > 1:
            yield _shapes_sheet(searches, winners, rows, unit)

"""Results as tables of plain text, which the terminal, Markdown and HTML all draw."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from msgspec import UnsetType

from kernelmark.report.model import Change, Failure, Report, Row, Section, Skip
from kernelmark.report.searches import INVALID
from kernelmark.stats.intervals import Estimate
from kernelmark.system.math_libraries import FORCING_VARIABLES
from kernelmark.views import units
from kernelmark.views.limits import LimitLegend

Tone = Literal["", "good", "doubtful", "bad", "failed"]

_LEGEND = {
    "*": "fastest accurate",
    "!": "inaccurate",
    "~": "not converged",
    "=": "same as baseline",
    "?": "inconclusive",
}
_VERDICT_MARKS = {"same": "=", "inconclusive": "?"}


class Cell(NamedTuple):
    text: str = ""
    number: float | None = None  # To sort by.
    # For views that can draw.
    fraction: float | None = None
    speedup: Estimate | None = None


class Line(NamedTuple):
    cells: Sequence[Cell]
    tone: Tone = ""


@dataclass
class Sheet:
    title: str
    subtitle: str = ""
    headings: Sequence[str] = ()
    lines: list[Line] = field(default_factory=list)
    legend: list[str] = field(default_factory=list)
    remarks: list[tuple[str, Tone]] = field(default_factory=list)
    conclusion: tuple[str, Tone] | None = None
    is_chart: bool = False  # Then the terminal, too, draws each cell's fraction as a bar.


def label(result: Row | Failure) -> str:
    return f"{result.kernel} {units.params(result.defines)}".rstrip()


def time_cell(nanoseconds: float | None, unit: str | None) -> Cell:
    return Cell() if nanoseconds is None else Cell(units.time(nanoseconds, unit), nanoseconds)


def speedup_of(result: Row | Change) -> Estimate | None:
    value, low, high = result.speedup, result.speedup_low, result.speedup_high
    return Estimate(value, low, high) if value and low and high else None


def _common(texts: Iterable[str | UnsetType]) -> str:
    """The text that all share, or nothing."""
    distinct = set(texts)
    return (distinct.pop() or "") if len(distinct) == 1 else ""


class _Marks:
    """Collects the marks and notes that a table uses, for its legend."""

    def __init__(self, rows: Sequence[Row]) -> None:
        # A note on every row needs no mark.
        self._common_note = _common(row.label for row in rows)
        self._used: set[str] = set()
        self._notes: dict[str, int] = {}
        self.limits = LimitLegend(rows)

    def mark(self, sign: str, applies: object = True) -> str:
        self._used.add(sign := sign if applies else "")
        return sign

    def note(self, row: Row) -> str:
        if not row.label or self._common_note:
            return ""
        return f" [{self._notes.setdefault(row.label, len(self._notes) + 1)}]"

    def legend(self) -> list[str]:
        signs = [f"{sign} {meaning}" for sign, meaning in _LEGEND.items() if sign in self._used]
        notes = [f"[{number}] {note}" for note, number in self._notes.items()]
        if self._common_note:
            notes.append(f"every row: {self._common_note}")
        return signs + notes + self.limits.lines()


def _figures(row: Row, sheet: Sheet, marks: _Marks, unit: str | None) -> list[Cell]:
    spread = rate = flop_rate = speedup = Cell()
    if row.real_time_low is not None:
        doubt = row.time.uncertainty
        spread = Cell(marks.mark("~", not row.converged) + units.percent(doubt), doubt)
    if row.bytes_per_second:
        rate = Cell(units.rate(row.bytes_per_second), row.bytes_per_second)
    if row.flops_per_second:
        flop_rate = Cell(units.flop_rate(row.flops_per_second), row.flops_per_second)
    limit = Cell(marks.limits.mark(row))
    if (fraction := row.limit_fraction) is not None:
        limit = Cell(limit.text + units.percent(fraction), fraction, fraction)
    error = Cell("unverified")
    if (relative := row.relative_error) is not None:
        error = Cell(marks.mark("!", row.inaccurate) + units.error(relative), relative)
    if row.baseline == row.run_name:
        speedup = Cell("baseline", 1.0)
    elif estimate := speedup_of(row):
        sign = marks.mark(_VERDICT_MARKS.get(row.verdict or "", ""))
        speedup = Cell(sign + units.factor(estimate.value), estimate.value, speedup=estimate)
    figures = {"Time": time_cell(row.real_time, unit), "+/-": spread, "Bytes/s": rate}
    figures |= {"FLOP/s": flop_rate, "Limit": limit, "Error": error, "Speed-up": speedup}
    return [figures[heading] for heading in sheet.headings if heading in figures]


def _sheet_for(section: Section, headings: Sequence[str]) -> Sheet:
    rows = section.rows
    place = section.backend
    if model := _common(row.device_model for row in rows):
        place += f" on {model}"
    if cache := _common(row.cache for row in rows):
        place += f", {cache} cache"
    subtitle = "  ".join(filter(None, (units.params(section.params), place and f"({place})")))
    flops = ["FLOP/s"] * any(row.flops_per_second for row in rows)
    speedups = ["Speed-up"] * any(row.speedup for row in rows)
    columns = (*headings, "Time", "+/-", "Bytes/s", *flops, "Limit", "Error", *speedups)
    return Sheet(section.suite or "Google Benchmark", subtitle, columns)


def _fastest(rows: Sequence[Row]) -> Row | None:
    checked = (row for row in rows if row.relative_error is not None and not row.out_of_date)
    accurate = [row for row in checked if not row.inaccurate]
    return min(accurate, key=lambda row: row.real_time) if accurate and len(rows) > 1 else None


def _tone(row: Row, is_fastest: bool) -> Tone:
    return "doubtful" if row.inaccurate else "good" if is_fastest else ""


def _inaccuracies(rows: Sequence[Row]) -> Iterator[str]:
    for row in rows:
        if row.bits_lost:
            text = f"! {label(row)} loses {row.bits_lost:.0f} bits"
            if like := row.error_like:
                name = "TF32" if like == "tf32" else like
                text += f"; its error is that of {name}: if that is meant, set `rounding: {like}`"
            yield text


def _counters(row: Row) -> str:
    items = {"items/s": row.items_per_second} if row.items_per_second else {}
    return "  ".join(
        f"{name}={value:.4g}" for name, value in (items | (row.counters or {})).items()
    )


def section_sheet(section: Section, unit: str | None = None, is_dry_run: bool = False) -> Sheet:
    rows = [row for row in section.rows if row.is_headline]
    sheet, marks = _sheet_for(section, ("Kernel", "Thr")), _Marks(rows)
    # One call cannot tell which kernel is the fastest.
    fastest = None if is_dry_run else _fastest(rows)
    for row in rows:
        name = Cell(label(row) + marks.mark("*", row is fastest) + marks.note(row))
        cells = [name, Cell(str(row.threads), row.threads), *_figures(row, sheet, marks, unit)]
        sheet.lines.append(Line(cells, _tone(row, row is fastest)))
    for failure in section.failed:
        cells = [Cell(label(failure)), Cell(str(failure.threads)), Cell(failure.status.upper())]
        sheet.lines.append(Line(cells, "failed"))
    sheet.legend = marks.legend()
    for row in filter(_counters, rows):
        threads = f", {row.threads} threads" * (row.threads > 1)
        sheet.remarks.append((f"{label(row)}{threads}: {_counters(row)}", ""))
    sheet.remarks += [(text, "doubtful") for text in dict.fromkeys(_inaccuracies(rows))]
    warnings = dict.fromkeys(warning for row in rows for warning in row.warnings)
    sheet.remarks += [(f"Warning: {warning}", "doubtful") for warning in warnings]
    sheet.remarks += [
        (f"{f.status.upper()} {label(f)}: {f.message}", "bad") for f in section.failed
    ]
    return sheet


def side_by_side_sheet(section: Section, tags: Sequence[str], unit: str | None) -> Sheet:
    """A case's rows from each report stand together. `tags` names the report of each row."""
    sheet, marks = _sheet_for(section, ("Kernel", "Thr", "In")), _Marks(section.rows)
    by_case: dict[str, list[tuple[str, Row]]] = {}
    for tag, row in zip(tags, section.rows, strict=True):
        by_case.setdefault(row.run_name, []).append((tag, row))
    for tag, row in (entry for entries in by_case.values() for entry in entries):
        cells = [Cell(label(row) + marks.note(row)), Cell(str(row.threads), row.threads), Cell(tag)]
        cells += _figures(row, sheet, marks, unit)
        sheet.lines.append(Line(cells, _tone(row, False)))
    sheet.legend = marks.legend()
    warnings = (
        f"Warning: in {t}, {w}" for t, r in zip(tags, section.rows, strict=True) for w in r.warnings
    )
    sheet.remarks += [(warning, "doubtful") for warning in dict.fromkeys(warnings)]
    return sheet


def _skip_remarks(skipped: Sequence[Skip]) -> Iterator[tuple[str, Tone]]:
    kernels: dict[str, Counter[str]] = {}
    for skip in skipped:
        kernels.setdefault(skip.message, Counter())[skip.kernel] += 1
    for message, counts in kernels.items():
        backends = {kernel.partition(".")[0] for kernel in counts}
        who = f"{backends.pop()}.*" if len(counts) > 4 and len(backends) == 1 else ", ".join(counts)
        yield f"Skipped {units.count(counts.total(), 'case')} of {who}: {message}", "doubtful"


def _origin(report: Report) -> str:
    context = report.context
    models = dict.fromkeys(str(value) for key, value in context.items() if key.endswith("_model"))
    given = (context.get("git_commit"), *(result.git_commit for result in report.results()))
    commits = dict.fromkeys(map(str, filter(None, given)))
    short = (f"commit {commit[:12]}{'-dirty' * commit.endswith('-dirty')}" for commit in commits)
    parts = (*models, context.get("host_name"), *short, context.get("date"))
    return ", ".join(str(part) for part in (*parts, "dry run" * report.is_dry_run) if part)


def _forced_libraries(report: Report) -> Iterator[tuple[str, Tone]]:
    variables = report.context.get("math_variables")
    if isinstance(variables, dict) and any(row.loaded for row in report.benchmarks):
        for name in filter(variables.get, FORCING_VARIABLES):
            yield f"Note: {name}={variables[name]} overrules a library's own choice of code", ""


def summary_sheet(title: str, report: Report, has_causes: bool = True) -> Sheet:
    """What did not pass, and the tally. Causes may have been shown already."""
    # A search's own sheet says what became of its variants.
    skipped = [s for s in report.skipped if not (report.searches and s.message.startswith(INVALID))]
    sheet = Sheet(title, _origin(report), remarks=list(_skip_remarks(skipped)))
    for fit in report.complexity or ():
        error = f", with an RMS error of {units.percent(fit.rms)}" if fit.rms is not None else ""
        sheet.remarks.append(
            (f"{fit.name} takes {fit.real_coefficient:.3g} ns x {fit.big_o}{error}", "")
        )
    sheet.remarks += _forced_libraries(report)
    if stale := {r.case_name: r.kernel for r in report.results() if r.out_of_date}:
        text = (
            f"Out of date: {units.count(len(stale), 'case')} of "
            f"{', '.join(dict.fromkeys(stale.values()))}, whose code or baseline has changed; "
            "--resume without --filter measures what is out of date"
        )
        sheet.remarks.append((text, "bad"))
    for failure in report.unexpected_failures():
        cause = f": {failure.message}" * has_causes
        sheet.remarks.append((f"{failure.status.upper()} {failure.name}{cause}", "bad"))
    passed, failed = units.count(len(report.headlines()), "case"), len(report.failed)
    tally = f"{passed} passed, {failed} failed, {len(report.skipped)} skipped"
    sheet.conclusion = tally, "bad" if report.has_failed else "good"
    if report.is_incomplete:
        sheet.conclusion = f"UNFINISHED, with no verdict on the rest: {tally}", "bad"
    return sheet

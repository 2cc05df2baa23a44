"""Results as tables that fit 80 columns and need no colour to be read."""

from collections import Counter
from collections.abc import Iterator, Sequence

from rich import box
from rich.columns import Columns
from rich.console import Console, RenderableType
from rich.table import Table
from rich.text import Text

from kernelmark.results.model import Failure, Report, Row, Section, Skip
from kernelmark.views import units

_LEGEND = {
    "*": "fastest accurate",
    "!": "inaccurate",
    "~": "not converged",
    "=": "same as baseline",
    "?": "inconclusive",
}
_VERDICT_MARKS = {"same": "=", "inconclusive": "?"}


def plain(text: str, style: str = "") -> Text:
    """Users' text, with no markup or terminal codes taking effect."""
    shown = (c if c.isprintable() or c == "\n" else repr(c)[1:-1] for c in text)
    return Text("".join(shown), style)


def headline_rows(rows: Sequence[Row]) -> list[Row]:
    """One row for each case: its only one, or the median of its repetitions."""
    return [row for row in rows if row.repetitions == 1 or row.aggregate_name == "median"]


def _label(result: Row | Failure) -> str:
    return f"{result.kernel} {units.params(result.defines)}".rstrip()


def _cells(row: Row, is_fastest: bool, note: str) -> tuple[list[str], set[str]]:
    spread = ""
    if row.real_time_low is not None and row.real_time_high is not None:
        spread = units.percent((row.real_time_high - row.real_time_low) / 2 / row.real_time)
    is_baseline = row.baseline == row.run_name
    crown = "*" * is_fastest
    doubt = "~" * bool(spread and not row.converged)
    alarm = "!" * row.inaccurate
    verdict = "" if is_baseline else _VERDICT_MARKS.get(row.verdict or "", "")
    cells = [
        _label(row) + crown + note,
        str(row.threads),
        units.time(row.real_time),
        doubt + spread,
        units.rate(row.bytes_per_second) if row.bytes_per_second else "",
        "" if row.limit_fraction is None else units.percent(row.limit_fraction),
        "unverified" if row.relative_error is None else alarm + units.error(row.relative_error),
        "baseline" if is_baseline else verdict + units.factor(row.speedup) if row.speedup else "",
    ]
    return cells, {crown, doubt, alarm, verdict}


def _table(has_baseline: bool) -> Table:
    table = Table(
        box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 0), header_style="bold"
    )
    table.add_column("Kernel", overflow="fold", min_width=12)
    for heading in ("Thr", "Time", "+/-", "Bytes/s", "Limit", "Error", "Speed-up")[
        : 6 + has_baseline
    ]:
        table.add_column(heading, justify="right", no_wrap=True)
    return table


def render_section(section: Section) -> Iterator[RenderableType]:
    rows = headline_rows(section.rows)
    title = plain(section.suite, "bold")
    cache = f", {rows[0].cache} cache" if rows else ""
    model = f" on {rows[0].device_model}" if rows and rows[0].device_model else ""
    yield title.append(
        plain(f"  {units.params(section.params)}".rstrip() + f"  ({section.backend}{model}{cache})")
    )

    table = _table(any(row.speedup for row in rows))
    accurate = [row for row in rows if not row.inaccurate and row.relative_error is not None]
    fastest = min(accurate, key=lambda row: row.real_time) if accurate and len(rows) > 1 else None
    notes: dict[str, int] = {}
    marks: set[str] = set()
    for row in rows:
        note = f" [{notes.setdefault(row.label, len(notes) + 1)}]" if row.label else ""
        cells, used = _cells(row, row is fastest, note)
        marks |= used
        style = "yellow" if row.inaccurate else "bold green" if row is fastest else ""
        table.add_row(*map(plain, cells[: len(table.columns)]), style=style)
    for failure in section.failed:
        cells = [_label(failure), str(failure.threads), failure.status.upper()]
        table.add_row(*map(plain, cells), style="bold white on red")
    yield table

    legend = [f"{mark} {meaning}" for mark, meaning in _LEGEND.items() if mark in marks]
    legend += [f"[{number}] {note}" for note, number in notes.items()]
    if legend:
        yield Columns([plain(entry, "dim") for entry in legend], padding=(0, 2))
    yield from map(_failure_text, section.failed)
    yield ""


def _failure_text(failure: Failure) -> Text:
    return plain(f"{failure.status.upper()} {_label(failure)}: {failure.message}", "bold red")


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"


def _skip_lines(skipped: Sequence[Skip]) -> Iterator[Text]:
    for message, count in Counter(skip.message for skip in skipped).items():
        kernels = list(dict.fromkeys(skip.kernel for skip in skipped if skip.message == message))
        backends = {kernel.partition(".")[0] for kernel in kernels}
        who = (
            f"{backends.pop()}.*" if len(kernels) > 4 and len(backends) == 1 else ", ".join(kernels)
        )
        yield plain(f"Skipped {_count(count, 'case')} of {who}: {message}", "yellow")


def print_summary(console: Console, report: Report) -> None:
    for line in _skip_lines(report.skipped):
        console.print(line, soft_wrap=True)
    for failure in report.failed:
        console.print(plain(f"{failure.status.upper()} {failure.name}", "bold red"), soft_wrap=True)
    passed, failed = len(headline_rows(report.benchmarks)), len(report.failed)
    tally = f"{_count(passed, 'case')} passed, {failed} failed, {len(report.skipped)} skipped"
    console.print(Text(tally, "bold red" if failed else "bold green"))

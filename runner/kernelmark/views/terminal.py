"""Tables that fit 80 columns and need no colour to be read."""

from collections.abc import Iterator

from rich import box
from rich.cells import cell_len
from rich.columns import Columns
from rich.console import Console
from rich.table import Table
from rich.text import Text

from kernelmark.report.model import Report
from kernelmark.views import units
from kernelmark.views.changes import comparison_sheet
from kernelmark.views.document import Document
from kernelmark.views.scores import score_sheets
from kernelmark.views.searches import search_sheets
from kernelmark.views.sheets import Cell, Sheet, Tone, summary_sheet

_STYLES: dict[Tone, str] = {
    "": "",
    "good": "bold green",
    "doubtful": "yellow",
    "bad": "bold red",
    "failed": "bold white on red",
}
# A name that would have to be folded to less than this, or at all if it is a whole case's, gets a
# line of its own.
_NARROWEST_NAME = 12
_BAR_WIDTH = 20


def results_console(has_colour: bool | None = None, is_stderr: bool = False) -> Console:
    if has_colour is None:
        return Console(highlight=False, stderr=is_stderr)
    return Console(
        highlight=False,
        stderr=is_stderr,
        no_color=not has_colour,
        color_system="standard" if has_colour else None,
    )


def plain(text: str, style: str = "") -> Text:
    """Users' text, with no markup or terminal codes taking effect."""
    return Text(units.printable(text), style)


def _with_bar(cell: Cell) -> str:
    if cell.fraction is None:
        return cell.text
    return f"{cell.text} {'#' * round(_BAR_WIDTH * cell.fraction):.<{_BAR_WIDTH}}"


def table_of(sheet: Sheet) -> Table:
    table = Table(
        box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 0), header_style="bold"
    )
    table.add_column(sheet.headings[0], overflow="fold", min_width=_NARROWEST_NAME)
    for heading in sheet.headings[1:]:
        table.add_column(heading, justify="right", no_wrap=True)
    for line in sheet.lines:
        texts = (_with_bar(cell) if sheet.is_chart else cell.text for cell in line.cells)
        table.add_row(*map(plain, texts), style=_STYLES[line.tone])
    return table


def _widths(sheet: Sheet) -> list[int]:
    widths = list(map(len, sheet.headings))
    for line in sheet.lines:
        for column, cell in enumerate(line.cells):
            widths[column] = max(widths[column], cell_len(cell.text))
    return widths


def _under_their_names(sheet: Sheet, widths: list[int]) -> Iterator[Text]:
    def figures(texts: list[str]) -> str:
        return "".join(
            text.rjust(width + 1) for text, width in zip(texts, widths[1:], strict=False)
        )

    yield plain(figures(list(sheet.headings[1:])), "bold")
    for line in sheet.lines:
        name, *rest = (cell.text for cell in line.cells)
        yield plain(f"{name}\n{figures(rest)}", _STYLES[line.tone])


def print_sheet(console: Console, sheet: Sheet) -> None:
    if sheet.title:
        console.print(plain(sheet.title, "bold") + plain(f"  {sheet.subtitle}".rstrip()))
    if sheet.lines:
        widths = _widths(sheet)
        name_width = widths[0] if sheet.headings[0] == "Case" else _NARROWEST_NAME
        if name_width + sum(widths[1:]) + len(widths[1:]) <= console.width:
            console.print(table_of(sheet))
        else:
            console.print(Text("\n").join(_under_their_names(sheet, widths)), soft_wrap=True)
    if sheet.legend:
        console.print(Columns([plain(entry, "dim") for entry in sheet.legend], padding=(0, 2)))
    for text, tone in (*sheet.remarks, *filter(None, [sheet.conclusion])):
        # Unbroken, so that a name or a message can be searched for and copied.
        console.print(plain(text, _STYLES[tone]), soft_wrap=not text.startswith("Warning"))


def print_summary(console: Console, report: Report, unit: str | None) -> None:
    """The end of a run whose tables have been shown."""
    print_sheet(console, summary_sheet("", report, has_causes=False))
    for sheet in (*score_sheets(report), *search_sheets(report, unit)):
        console.print()
        print_sheet(console, sheet)
    if report.comparison:
        console.print()
        print_sheet(console, comparison_sheet(report.comparison, unit))


def print_document(console: Console, document: Document) -> None:
    sheets = (*document.result_sheets(), *document.summaries(), *document.comparison_sheets())
    for number, sheet in enumerate(sheets):
        if number:
            console.print()
        print_sheet(console, sheet)

"""Tables as a fragment of HTML, which takes its style from the notebook around it."""

from html import escape

from kernelmark.views import units
from kernelmark.views.document import Document
from kernelmark.views.sheets import Sheet


def _tag(name: str, text: str) -> str:
    return f"<{name}>{escape(units.printable(text))}</{name}>"


def _sheet(sheet: Sheet) -> str:
    parts = [f"<p>{_tag('b', sheet.title)} {_tag('span', sheet.subtitle)}</p>"]
    if sheet.lines:
        rows = [[_tag("th", heading) for heading in sheet.headings]]
        rows += [[_tag("td", cell.text) for cell in line.cells] for line in sheet.lines]
        parts += ["<table>", *(f"<tr>{''.join(row)}</tr>" for row in rows), "</table>"]
    parts += [_tag("p", "; ".join(sheet.legend))] * bool(sheet.legend)
    parts += [_tag("pre", text) for text, _ in (*sheet.remarks, *filter(None, [sheet.conclusion]))]
    return "\n".join(parts)


def render(document: Document) -> str:
    return "\n".join(map(_sheet, (*document.result_sheets(), *document.summaries())))

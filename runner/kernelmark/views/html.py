"""One page that needs nothing but itself."""

import itertools
import math
from collections.abc import Sequence

import jinja2

from kernelmark.stats.intervals import Estimate
from kernelmark.views import units
from kernelmark.views.charts import charts_of, history_charts
from kernelmark.views.document import Document
from kernelmark.views.plots import svg_of
from kernelmark.views.sheets import Sheet

MOST_CHARTS = 24  # Of each kind.
_KINDS = {
    "history": "Trend",
    "roofline": "Roofline",
    "size": "Speed against size",
    "threads": "Scaling with threads",
    "error": "Error against speed",
}


def _reach(sheet: Sheet) -> float:
    """The logarithm of the speed-up at either edge of the sheet's interval bars."""
    estimates = (cell.speedup for line in sheet.lines for cell in line.cells if cell.speedup)
    return 1.05 * max((0.05, *(abs(math.log(end)) for e in estimates for end in e)))


def _positions(speedup: Estimate, reach: float) -> list[float]:
    """Of the value and its ends, from 0 to 100, with no change in the middle."""
    return [round(50 + 50 * math.log(end) / reach, 1) for end in speedup]


def _galleries(document: Document) -> list[tuple[str, Sequence[tuple[str, str]], int]]:
    """For each kind, its heading, its titled drawings, and how many more there could have been."""
    charts, salts, galleries = list(charts_of(document.tagged_rows())), itertools.count(), []
    charts += (c for _, report in document.reports for c in history_charts(report.history or ()))
    for kind, heading in _KINDS.items():
        if chosen := [chart for chart in charts if chart.kind == kind]:
            drawn = [(c.title, svg_of(c, str(next(salts)))) for c in chosen[:MOST_CHARTS]]
            galleries.append((heading, drawn, len(chosen) - len(drawn)))
    return list(galleries)


def render(document: Document) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("kernelmark.views", "."),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters |= {"reach": _reach, "positions": _positions, "text": units.printable}
    return environment.get_template("page.html").render(
        document=document, galleries=_galleries(document)
    )

"""Drawing a chart as SVG."""

import io
import itertools
import math
import warnings

import matplotlib.axis
import matplotlib.style
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from kernelmark.model.values import show_bytes
from kernelmark.views import units
from kernelmark.views.charts import Chart

_STYLE = {
    # Text stays text, and a name with dollar signs is no formula.
    "svg.fonttype": "none",
    "text.parse_math": False,
    "font.size": 8,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "grid.alpha": 0.25,
}
_MARKERS = "osD^vP*X"
_DASHES = ("--", ":", "-.", (0, (8, 2)))
_LEGEND_ROWS, _MOST_TICKS = 22, 33
_RATE = "Bytes a second"


def _rate_axis(axis: matplotlib.axis.Axis) -> None:
    axis.set_major_formatter(ticker.EngFormatter("B/s"))
    axis.set_major_locator(ticker.MaxNLocator(6))
    axis.set_label_text(_RATE)


def _frame(axes: Axes, chart: Chart) -> None:
    xs = sorted({x for points in chart.curves.values() for x, _ in points})
    if chart.kind == "history":
        every = -(-len(chart.ticks) // _MOST_TICKS)
        axes.set_xticks(xs[::every], chart.ticks[::every], rotation=90)
        axes.yaxis.set_major_formatter(ticker.PercentFormatter(1))
        axes.set_ylabel("Time, against the first commit")
    elif chart.kind == "roofline":
        axes.set(xscale="log", yscale="log", xlabel="FLOPs for each byte", ylabel="FLOPs a second")
        axes.xaxis.set_major_formatter(lambda value, _: f"{value:g}")
        axes.yaxis.set_major_formatter(ticker.EngFormatter("FLOP/s"))
        axes.yaxis.set_major_locator(ticker.LogLocator(subs=(1, 3)))
    elif chart.kind == "error":
        errors = [error for ((_, error),) in chart.curves.values()]
        # Logarithmic, but with a place for the exact.
        least = 10.0 ** math.floor(math.log10(min(filter(None, errors), default=1e-8)))
        axes.set_yscale("symlog", linthresh=least, linscale=1.5)
        axes.set_ylim(-least / 2, 10 * max(*errors, least))
        axes.yaxis.get_major_locator().set_params(numticks=7)  # type: ignore[call-arg]
        axes.yaxis.set_major_formatter(lambda value, _: f"{value:.0e}" if value else "0")
        axes.set_ylabel("Relative error")
        axes.set_xlim(left=0)
        _rate_axis(axes.xaxis)
    else:
        axes.set_xscale("log", base=2)
        axes.set_ylim(bottom=0)
        _rate_axis(axes.yaxis)
        axes.set_xlabel("Threads" if chart.kind == "threads" else "Bytes moved by one call")
        if chart.kind == "threads":
            axes.set_xticks(xs, [f"{x:g}" for x in xs])
        else:
            axes.xaxis.set_major_locator(ticker.LogLocator(2, numticks=7))
            axes.xaxis.set_major_formatter(lambda value, _: show_bytes(value))
    axes.minorticks_off()


def _draw(chart: Chart) -> Figure:
    entries = len(chart.curves) + len(chart.limits)
    figure = Figure(figsize=(4.6, 3.2))
    axes = figure.subplots()
    handles: list[Line2D] = []
    for number, points in enumerate(chart.curves.values()):
        marker = _MARKERS[(number + number // 10) % len(_MARKERS)]
        line = "" if chart.kind in ("error", "roofline") else "-"
        handles += axes.plot(*zip(*points, strict=True), linestyle=line, marker=marker, ms=4.5)
    for points, dashes in zip(chart.limits.values(), itertools.cycle(_DASHES)):
        if chart.kind == "error":
            handles.append(axes.axvline(points[0][1], color="black", ls=dashes, lw=1))
        else:
            xs, rates = zip(*points, strict=True)
            handles += axes.plot(xs, rates, color="black", ls=dashes, lw=1, marker="_")
    _frame(axes, chart)
    names = [units.printable(name) for name in (*chart.curves, *chart.limits)]
    columns = -(-entries // _LEGEND_ROWS)
    axes.legend(
        handles,
        names,
        loc="upper left",
        bbox_to_anchor=(1, 1),
        frameon=False,
        ncols=columns,
        labelspacing=0.25,
    )
    return figure


def svg_of(chart: Chart, salt: str) -> str:
    """For inclusion in a page. `salt` keeps its ids apart from those of the page's other charts."""
    style = _STYLE | {"svg.hashsalt": salt}
    # A user's matplotlibrc may turn on TeX, to which names would be code.
    with matplotlib.style.context(["default", style]), warnings.catch_warnings():
        # The browser chooses the fonts.
        warnings.filterwarnings("ignore", "Glyph .* missing")
        unsigned = dict.fromkeys(("Creator", "Date", "Format", "Type"))
        _draw(chart).savefig(
            text := io.StringIO(), format="svg", bbox_inches="tight", metadata=unsigned
        )
    return "<svg" + text.getvalue().partition("<svg")[2]

"""How the views show limits and explanations."""

import msgspec
import pytest
from msgspec.structs import replace

import samples
from kernelmark.report.explanation import Explanation, Launch
from kernelmark.report.model import Report, Row, Section
from kernelmark.views import html
from kernelmark.views.charts import charts_of
from kernelmark.views.document import Document
from kernelmark.views.explanations import explanation_sheets
from kernelmark.views.sheets import section_sheet


def row(kernel, time, **fields):
    return msgspec.convert(samples.row(kernel, time, **fields), Row)


def product(kernel, format, peak, **fields):
    figures = {"bytes_per_second": 2e9, "flops_per_second": 1e11, "limit_fraction": 1e11 / peak}
    figures |= {"peak_bytes_per_second": 5e10, "peak_flops_per_second": peak}
    figures |= {"limit_kind": "compute", "peak_format": format, "peak_kernel": "FMA"}
    return row(kernel, 1000, **figures | fields)


def test_each_row_is_referred_to_its_limit():
    rows = [product("a", "fp32", 2e11), product("b", "bf16", 4e11), product("c", "fp32", 2e11)]
    rows.append(product("d", "fp32", 1, limit_fraction=None, limit_note="it failed"))
    sheet = section_sheet(Section("s", "cpu", {}, rows, []))
    columns = dict(
        zip(sheet.headings, zip(*(s.cells for s in sheet.lines), strict=True), strict=True)
    )
    assert [cell.text for cell in columns["Limit"]] == ["(a)50%", "(b)25%", "(a)50%", "(c)"]
    assert columns["FLOP/s"][0].text == "100.0 GFLOP/s"
    assert sheet.legend[-2:] == [
        "(b) Limit is compute, at the bf16 peak of FMA",
        "(c) No Limit: it failed",
    ]


def test_the_roofline_has_the_measured_ceilings():
    rows = [product("a", "fp32", 2e11), product("b", "bf16", 4e11)]
    chart = next(charts_of([("", row) for row in rows]))
    assert (chart.kind, chart.curves["a"]) == ("roofline", [(50, 1e11)])
    assert chart.limits["fp32 peak, 200.0 GFLOP/s"][0] == (4, 2e11)
    assert [y / x for x, y in chart.limits["memory, 50.00 GB/s"]] == pytest.approx([5e10, 5e10])
    assert "bf16 peak, 400.0 GFLOP/s" in html.render(Document.of([("r", Report({}, rows))]))


def test_launches_are_listed_with_their_shares():
    kernel = Launch("void gemm<2>(float*)", 3e-6, (4, 1, 2), (128, 1, 1), 168, 16, 49152, 0.125)
    found = Explanation(launches=[Launch("memset", 1e-6), kernel], peak_temporary_bytes=1 << 20)
    (sheet,) = explanation_sheets([replace(row("a", 1000), explanation=found), row("b", 1000)])
    assert [[cell.text for cell in line.cells] for line in sheet.lines] == [
        ["memset", "25%"],
        ["gemm<2>(float*)", "75%", "4x1x2", "128", "168", "16 B", "48 KiB", "12%"],
    ]
    assert sheet.remarks == [("Peak temporary memory: 1 MiB", "")]

import csv
import html.parser
import io
import json
import os
import shutil

import msgspec
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from kernelmark.cli.outputs import render
from kernelmark.report.model import Report
from kernelmark.report.reading import read_report
from kernelmark.views.charts import charts_of
from kernelmark.views.document import Document
from samples import FORMAT_1, row, save

AWKWARD = ['=1+"x",y', "<script>document.title='run'</script>", "[red]a|b `c` *d* _e_ $f^$ @g"]


class Page(html.parser.HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.cells, self.addresses, self._in_cell = [], [], [], False
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.addresses += [value for key, value in attributes if key.endswith(("src", "href"))]
        if tag == "td":
            self.cells.append("")
            self._in_cell = True

    def handle_endtag(self, tag):
        self._in_cell &= tag != "td"

    def handle_data(self, data):
        if self._in_cell:
            self.cells[-1] += data


def shown(format, *paths):
    return render(format, Document.of([(path.name, read_report(path)) for path in paths])).decode()


def sweep(kernels):
    return [
        row(
            kernel,
            time := n * (3 - number) / threads,
            run_name=f"s/{kernel}/n:{n}/threads:{threads}",
            params={"n": n},
            threads=threads,
            bytes_per_second=4e9 * n / time,
            limit_fraction=1 / (3 - number) * 0.9,
        )
        for n in (900, 1_000_000)
        for number, kernel in enumerate(kernels)
        for threads in (1, 2)
    ]


def test_a_format_1_report_opens_whole():
    saved, opened = json.loads(FORMAT_1.read_text()), msgspec.to_builtins(read_report(FORMAT_1))
    assert opened["context"] == saved["context"]
    for part in ("benchmarks", "failed", "skipped"):
        assert saved[part]
        for before, after in zip(saved[part], opened[part], strict=True):
            assert before.items() <= after.items()


@pytest.mark.parametrize("format", ["console", "csv", "markdown", "html"])
def test_every_view_has_what_passed_failed_and_was_skipped(format):
    text = shown(format, FORMAT_1)
    for words in ("cpu.tuned", "short", "cuda.tuned", "no usable GPU"):
        assert words in text


def test_csv_has_every_parameter_and_no_time_for_a_failure(tmp_path):
    rows = [row("a", 5, params={"n": 1}), row("b", 6, params={"dim": 2})]
    text = shown("csv", save(tmp_path / "r.json", rows, failed=["c"]))
    assert text.startswith("name,iterations,real_time,cpu_time,time_unit,bytes_per_second,items_")
    a, b, c = csv.DictReader(io.StringIO(text))
    assert (a["params.n"], a["params.dim"], b["params.dim"], b["real_time"]) == (
        "1",
        "",
        "2",
        "6.0",
    )
    assert (c["real_time"], c["error_occurred"], c["status"]) == ("", "true", "wrong")


def test_names_stay_text(tmp_path):
    path = save(tmp_path / "r.json", sweep(AWKWARD), failed=AWKWARD[1:2])
    terminal = shown("console", path)
    assert all(name in terminal for name in AWKWARD)
    kernels = {line["kernel"] for line in csv.DictReader(io.StringIO(shown("csv", path)))}
    assert kernels == {f"'{AWKWARD[0]}", *AWKWARD[1:]}
    page = Page(shown("html", path, path))
    assert page.tags.count("script") == 1
    assert set(AWKWARD) <= {cell.removesuffix("*") for cell in page.cells}
    assert page.addresses
    assert all(address.startswith("#") for address in page.addresses)


@given(st.text("ab1 .-+\\`*_[]()<>&;|~$#@:!=\"'", min_size=1).filter(lambda s: s == s.strip()))
@example("[a](b)")
@example("a_b _c_")
def test_markdown_shows_any_name_as_it_is(name):
    report = msgspec.convert({"context": {}, "benchmarks": [row(name, 5)]}, Report)
    text = render("markdown", Document.of([("", report)])).decode()
    page = Page(MarkdownIt().enable(["table", "strikethrough"]).render(text))
    assert page.cells[0] == name
    assert set(page.tags) <= {
        "p",
        "h3",
        "strong",
        "code",
        "table",
        "thead",
        "tbody",
        "tr",
        "th",
        "td",
    }


def test_charts_put_the_limit_where_the_rows_say(tmp_path):
    report = read_report(save(tmp_path / "r.json", sweep("ab")))
    charts = list(charts_of(Document.of([("", report)]).tagged_rows()))
    assert [chart.kind for chart in charts] == ["size", *["threads", "error"] * 2]
    assert charts[0].curves["b, 2 threads"] == [(3600, 4e9), (4e6, 4e9)]
    assert [rate for _, rate in charts[1].limits["limit"]] == pytest.approx([4e9 / 0.9, 8e9 / 0.9])


def test_several_reports_stand_side_by_side(project):
    for name, time in (("a", 100), ("b", 300)):
        save(project.folder / f"{name}.json", {"k": time}, cpu_model=f"Chip {name}")
    lines = project.bench("report", "a.json", "b.json").stdout.splitlines()
    assert [line.split()[2:4] for line in lines if line.startswith("k ")] == [
        ["A", "100.0"],
        ["B", "300.0"],
    ]
    assert any(line.startswith("B: b.json  Chip b") for line in lines)
    assert "+200%" in project.bench("report", "a.json", "b.json", "--markdown").stdout


@pytest.mark.skipif(not shutil.which("chromedriver"), reason="needs chromium and its driver")
def test_the_page_sorts_in_a_browser(tmp_path):
    from selenium import webdriver

    rows = [row(name, time) for name, time in zip(AWKWARD, (900, 20_000, 1_000), strict=True)]
    (tmp_path / "r.html").write_text(shown("html", save(tmp_path / "r.json", rows)))
    options = webdriver.ChromeOptions()
    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
    for flag in ["--headless", *quiet, *["--no-sandbox"] * (os.geteuid() == 0)]:
        options.add_argument(flag)
    with webdriver.Chrome(
        options, webdriver.ChromeService(shutil.which("chromedriver"))
    ) as browser:
        browser.get((tmp_path / "r.html").as_uri())
        for expected in (
            ["900.0 ns", "1.000 us", "20.00 us"],
            ["20.00 us", "1.000 us", "900.0 ns"],
        ):
            browser.find_element("xpath", "//button[.='Time']").click()
            assert [c.text for c in browser.find_elements("xpath", "//tbody//td[3]")] == expected
        assert browser.title == "kernelmark report"
        assert browser.get_log("browser") == []

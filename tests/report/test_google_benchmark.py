import csv
import io
import json
import subprocess
from pathlib import Path

import pytest

import kernelmark
from google_programs import build, needs_library
from kernelmark.cli.google_flags import GoogleFlags
from kernelmark.report.reading import read_report

COMPARE_PY = Path("/usr/share/benchmark/compare.py")
needs_tools = pytest.mark.skipif(
    not COMPARE_PY.exists()
    or subprocess.run(["/usr/bin/python3", "-c", "import scipy"], capture_output=True).returncode,
    reason="needs Debian's libbenchmark-tools and python3-scipy",
)
PROGRAM = """
#include <benchmark/benchmark.h>
#include <cmath>
static void steady(benchmark::State& state) {
  for (auto _ : state) state.SetIterationTime(1e-6 * state.range(0) * atoi(getenv("FACTOR")));
  state.SetBytesProcessed(state.iterations() * 1000);
  state.SetComplexityN(state.range(0));
  state.counters["odd"] = NAN;
}
static void fragile(benchmark::State& state) {
  if (atoi(getenv("FACTOR")) > 1) state.SkipWithError("it broke");
  for (auto _ : state) state.SetIterationTime(1e-6);
}
BENCHMARK(steady)->ArgName("n")->Arg(2)->Arg(8)->UseManualTime()->Iterations(5)->Complexity();
BENCHMARK(fragile)->UseManualTime()->Iterations(5);
BENCHMARK_MAIN();
"""


@pytest.fixture
def suite(project):
    return project.suite(op="sum", params={"n": 1000}, kernels=["cpu.tuned", "cpu.numpy"])


@needs_tools
def test_its_compare_py_reads_our_reports(project, suite):
    for name, n in (("old", 1000), ("new", 1000)):
        kernelmark.run(suite, repetitions=3, set={"n": n}, json=project.folder / f"{name}.json")
    command = [
        "/usr/bin/python3",
        COMPARE_PY,
        "-d",
        "diff.json",
        "benchmarks",
        "old.json",
        "new.json",
    ]
    subprocess.run(command, cwd=project.folder, check=True)
    old, new = (project.report(f"{name}.json")["benchmarks"][4] for name in ("old", "new"))
    theirs = {entry["name"]: entry for entry in project.report("diff.json")}
    change = theirs[old["name"]]["measurements"][0]["time"]
    assert change == pytest.approx(new["real_time"] / old["real_time"] - 1)
    assert theirs[old["run_name"]]["utest"]["nr_of_repetitions"] == 3


@needs_library
def test_we_read_the_real_librarys_files(project):
    build(PROGRAM, project.folder / "b")
    for name, factor, *flags in (
        ("old", "1", "--benchmark_time_unit=ms"),
        ("new", "3", "--benchmark_repetitions=3"),
        ("brief", "3", "--benchmark_repetitions=3", "--benchmark_report_aggregates_only"),
    ):
        command = ["./b", f"--benchmark_out={name}.json", *flags]
        subprocess.run(command, cwd=project.folder, env={"FACTOR": factor}, check=True)
    first = read_report(project.folder / "old.json").benchmarks[0]
    assert (first.real_time, first.bytes_per_second) == pytest.approx((2000, 5e8))
    assert first.params == {"n": 2}
    for name in ("new", "brief"):
        comparison = kernelmark.compare(
            project.folder / "old.json", project.folder / f"{name}.json"
        )
        assert [case["verdict"] for case in comparison["cases"]] == ["slower", "slower", None]
        assert comparison["geometric_mean"] == pytest.approx(1 / 3)
    done = project.bench("compare", "old.json", "new.json", "--fail-above", "1000%")
    assert (done.returncode, "it broke" in done.stdout) == (1, True)
    assert project.bench("report", "old.json", "new.json", "--html", "r.html").returncode == 0


@pytest.mark.parametrize("marks", [{}, {"run_type": "aggregate"}], ids=["by name", "by type"])
def test_aggregates_of_older_versions_are_no_repetitions(project, marks):
    rows = [{"name": "sort/8", "real_time": time} for time in (10, 20, 90)]
    rows += [{"name": f"sort/8_{kind}", "real_time": 1} | marks for kind in ("mean", "stddev")]
    rows.append({"name": "running_mean", "real_time": 5})
    report = read_report(project.write("old.json", json.dumps({"benchmarks": rows})))
    assert {row.run_name: row.real_time for row in report.headlines()} == {
        "sort/8": 20,
        "running_mean": 5,
    }


def test_flags_beat_variables_and_booleans_may_be_bare():
    flags = GoogleFlags.read(
        ["--benchmark_filter=a", "--benchmark_dry_run", "--benchmark_list_tests=OFF"],
        {"BENCHMARK_FILTER": "b", "BENCHMARK_LIST_TESTS": "1", "BENCHMARK_MIN_TIME": "3x"},
    )
    assert (flags.filter, flags.dry_run, flags.list_tests, flags.min_time) == (
        "a",
        True,
        False,
        "3x",
    )


@pytest.mark.parametrize(
    ("argument", "words"),
    [
        ("--benchmark_perf_counters=CYCLES", "--benchmark_perf_counters: has no meaning"),
        ("--v=2", "--v has no meaning"),
        ("--benchmark_enable_random_interleaving=no", "always interleaved"),
        ("--benchmark_fliter=x", "did you mean '--benchmark_filter'"),
        ("--benchmark_filter", "needs a value"),
        ("--benchmark_format=xml", "console, json, csv"),
        ("--benchmark_dry_run=maybe", "neither true nor false"),
        ("--benchmark_min_time=soon", "--benchmark_min_time: min_time: 'soon'"),
        ("--benchmark_context=host_name=x", "its own 'host_name'"),
    ],
)
def test_a_flag_is_refused_by_name(project, suite, argument, words):
    done = project.bench("run", argument, suite)
    assert (done.returncode, done.stdout) == (2, "")
    assert words in done.stderr


def test_listing(project, suite):
    done = project.bench("run", "--benchmark_list_tests", suite, BENCHMARK_FILTER="-numpy")
    assert done.stdout == "s/cpu.tuned/n:1000/data:uniform/threads:1\n"
    done = project.bench("run", suite, "--benchmark_list_tests=true", "--benchmark_format=json")
    assert len(json.loads(done.stdout)["benchmarks"]) == 2


def test_formats_files_aggregates_and_context(project, suite):
    done = project.bench(
        *("run", suite, "--benchmark_repetitions=2", "--benchmark_min_time=50x"),
        *("--benchmark_format=json", "--benchmark_display_aggregates_only"),
        *("--benchmark_out=out.json", "--benchmark_context=a=1,b=x=y"),
        "--benchmark_min_warmup_time=0.001",
    )
    printed, saved = json.loads(done.stdout), project.report()
    assert (len(printed["benchmarks"]), len(saved["benchmarks"])) == (8, 12)
    assert saved["benchmarks"][0]["iterations"] >= 50
    assert (saved["context"]["a"], saved["context"]["b"]) == ("1", "x=y")
    assert not (project.folder / "reports").exists()


def test_time_unit_and_colour(project, suite):
    done = project.bench(
        *(
            "run",
            suite,
            "--json",
            "out.json",
            "--benchmark_report_aggregates_only",
            "--repetitions=2",
        ),
        *("--benchmark_out=out.csv", "--benchmark_out_format=csv", "--benchmark_color"),
        BENCHMARK_TIME_UNIT="ms",
    )
    assert " ms " in done.stdout
    assert "\x1b[" in done.stdout
    mean, _, _, variation = project.report()["benchmarks"][:4]
    lines = list(csv.DictReader(io.StringIO((project.folder / "out.csv").read_text())))
    assert (mean["time_unit"], lines[0]["time_unit"]) == ("ns", "ms")
    assert float(lines[0]["real_time"]) == pytest.approx(mean["real_time"] / 1e6)
    assert float(lines[3]["real_time"]) == variation["real_time"]

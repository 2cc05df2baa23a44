"""Google Benchmark executables. They report manual times, so that no load can move a verdict."""

import csv
import json
import shutil
import subprocess

import pytest

import kernelmark
from google_programs import build, needs_library
from kernelmark.report.reading import read_report
from repositories import commit_all

pytestmark = needs_library

PROGRAM = r"""
#include <benchmark/benchmark.h>
#include <unistd.h>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <string>
static double factor = 1;
static void spend(benchmark::State& state, double seconds) {
  for (auto _ : state) state.SetIterationTime(seconds);
}
static void copy(benchmark::State& state) {
  spend(state, 1e-6 * state.range(0) * factor);
  state.SetBytesProcessed(state.iterations() * 1000);
  state.SetItemsProcessed(state.iterations() * 10);
  state.SetLabel("a \"label\"");
  state.SetComplexityN(state.range(0));
  state.counters["hits"] = 3;
  state.counters["threads"] = 7;
}
// Twice as slow for its first 8 ms in a process.
static void cold(benchmark::State& state) {
  static double spent = 0;
  for (auto _ : state) {
    const double seconds = spent < 8e-3 ? 2e-5 : 1e-5;
    spent += seconds;
    state.SetIterationTime(seconds);
  }
}
static benchmark::internal::Benchmark* add(const char* name, double seconds) {
  return benchmark::RegisterBenchmark(name, spend, seconds)->UseManualTime();
}
int main(int count, char** words) {
  std::ifstream(std::string(words[0]) + ".factor") >> factor;
  puts("Chatter on standard output");
  benchmark::RegisterBenchmark("copy", copy)->ArgName("n")->Arg(2)->Arg(8)->UseManualTime()
      ->Complexity(benchmark::oN);
  benchmark::RegisterBenchmark("cold", cold)->UseManualTime();
  add("odd<char[3], (*)>|+", 1e-5)->Unit(benchmark::kMillisecond);
  add("twice", 1e-5), add("twice", 3e-5);
  add("fixed", 1e-8)->Iterations(2)->Repetitions(2)->ReportAggregatesOnly();
  add("counted", 1e-3 * factor)->Iterations(factor == 1 ? 4 : 3);
  add("team", 1e-5)->Threads(2);
  add(factor == 1 ? "gone" : "fresh", 1e-5);
  benchmark::RegisterBenchmark("bad/abort", [](auto&) { fputs("Oh\n", stderr); abort(); });
  benchmark::RegisterBenchmark("bad/hang", [](benchmark::State&) { pause(); });
  benchmark::RegisterBenchmark("bad/error", [](benchmark::State& s) { s.SkipWithError("broke"); });
  benchmark::RegisterBenchmark("bad/empty", [](benchmark::State& s) { for (auto _ : s) {} });
  benchmark::Initialize(&count, words);
  if (benchmark::ReportUnrecognizedArguments(count, words)) return 1;
  benchmark::RunSpecifiedBenchmarks();
}
"""


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    return build(PROGRAM, tmp_path_factory.mktemp("google") / "program")


@pytest.fixture
def program(project, built):
    return shutil.copy(built, project.folder / "benchmarks")


def by_name(report):
    return {row["name"].removesuffix("/manual_time"): row for row in report["benchmarks"]}


def test_an_executable_runs_with_no_suite_file_and_keeps_what_it_reports(project, program):
    done = project.bench("run", "./benchmarks", "--filter=-bad", "--json=out.json", "--csv=out.csv")
    assert (done.returncode, "unverified" in done.stdout, "hits=3" in done.stdout) == (0, 1, 1)
    rows = by_name(project.report())
    times = {"copy/n:2": 2e3, "copy/n:8": 8e3, "odd<char[3], (*)>|+": 1e4, "twice#2": 3e4}
    assert {name: rows[name]["real_time"] for name in times} == pytest.approx(times)
    copy = rows["copy/n:2"]
    assert (copy["bytes_per_second"], copy["items_per_second"]) == pytest.approx((5e8, 5e6))
    assert (copy["label"], copy["params"], copy["relative_error"]) == ('a "label"', {"n": 2}, None)
    assert (copy["counters"], copy["hits"], copy["threads"]) == ({"hits": 3, "threads": 7}, 3, 1)
    assert rows["team/manual_time/threads:2"]["threads"] == 2
    assert rows["fixed/iterations:2/repeats:2"]["real_time"] == pytest.approx(10)
    lines = csv.DictReader((project.folder / "out.csv").read_text().splitlines())
    assert next(lines)["counters.hits"] == "3.0"
    assert len(read_report(project.folder / "out.json").benchmarks) == len(rows) == 10


def test_a_crash_a_hang_or_an_error_costs_one_case(project, program):
    report = kernelmark.run(
        project.suite(google_benchmark="benchmarks", timeout=3), filter="bad|gone"
    )
    failed = {
        failure["name"]: (failure["status"], failure["message"]) for failure in report["failed"]
    }
    assert failed == {
        "s/bad/abort": ("crashed", "Aborted (signal 6):\nOh"),
        "s/bad/hang": ("timeout", "no answer in 3 s"),
        "s/bad/error": ("error", "broke"),
    }
    assert list(by_name(report)) == ["s/gone"]
    assert "DoNotOptimize" in report["skipped"][0]["message"]


def test_listing_and_filters(project, program):
    done = project.bench("list", "benchmarks", "--filter", "n:[[:digit:]]/", BENCHMARK_FILTER="x")
    assert done.stdout.split() == ["copy/n:2/manual_time", "copy/n:8/manual_time"]


def test_two_executables_are_compared_in_turns(project, program):
    shutil.copy(program, project.folder / "new")
    project.write("new.factor", "1.1")
    chosen = "--filter=copy/n:2|odd|gone|fresh|counted"
    done = project.bench(
        "compare", "benchmarks", "new", chosen, "--fail-above=5%", "--json=out.json"
    )
    cases = {case["name"][:4]: case for case in project.report()["cases"]}
    assert {name: case["verdict"] or case["status"] for name, case in cases.items()} == {
        **{"copy": "slower", "odd<": "same", "gone": "removed", "fres": "added", "coun": "slower"}
    }
    assert (done.returncode, cases["copy"]["speedup"]) == (1, pytest.approx(1 / 1.1))
    faster = kernelmark.compare(project.folder / "new", program, filter="copy", fail_above="5%")
    assert (faster["passed"], faster["paired"]) == (True, True)


LINKED = """
#include <benchmark/benchmark.h>
extern "C" double seconds();
static void work(benchmark::State& state) {
  for (auto _ : state) state.SetIterationTime(seconds());
}
BENCHMARK(work)->UseManualTime();
BENCHMARK_MAIN();
"""


def test_a_copied_build_folder_runs_with_its_own_library(project):
    def build_library(seconds):
        source = project.write("build/work.c", f"double seconds(void) {{ return {seconds}; }}")
        subprocess.run(["cc", "-shared", source, "-o", source.with_name("libwork.so")], check=True)

    build_library(1e-5)
    folder = project.folder / "build"
    linked = build(LINKED, folder / "b", f"-L{folder}", "-lwork", f"-Wl,-rpath,{folder}")
    copied = shutil.copytree(folder, project.folder / "copy") / "b"
    alone = shutil.copy2(linked, project.folder / "alone")
    build_library(2e-5)
    assert kernelmark.compare(copied, linked)["geometric_mean"] == pytest.approx(0.5)
    assert kernelmark.compare(linked, copied)["geometric_mean"] == pytest.approx(2)
    newer = shutil.copytree(folder, project.folder / "newer") / "b"
    assert kernelmark.compare(copied, newer)["geometric_mean"] == pytest.approx(0.5)
    for sides in ((alone, linked), (linked, alone)):
        with pytest.raises(kernelmark.UsageError, match="both executables load"):
            kernelmark.compare(*sides)


def test_a_wrapper_that_leads_both_sides_to_one_executable_is_no_comparison(project, built):
    project.write("run.sh", f'#!/bin/sh\nexec {project.folder}/build/b "$@"').chmod(0o755)
    script = f"mkdir -p build; cat {built} edit > build/b; chmod +x build/b"
    suites = {"build": script, "suites": {"s": {"google_benchmark": "run.sh"}}}
    suite = project.write("suites.yaml", json.dumps(suites))
    project.write("edit", "1")
    commit_all(project)
    project.write("edit", "2")
    with pytest.raises(kernelmark.UsageError, match="reads the working tree's"):
        kernelmark.run(suite, filter="gone", against="HEAD", fail_above="5%")


def test_a_baseline_and_repetitions(project, program):
    suite = project.suite(google_benchmark=["benchmarks", "--v=0"], baseline="twice", repetitions=2)
    rows = by_name(kernelmark.run(suite, filter="twice"))
    assert rows["s/twice#2/manual_time_median"]["speedup"] == pytest.approx(1 / 3)


def test_resuming_runs_an_executable_again_only_if_it_has_changed(project, program):
    saved = project.folder / "out.json"
    project.bench("run", program, "--filter=copy", "--json", saved)
    assert "Kernel" not in project.bench("run", program, "--filter=copy", "--resume", saved).stdout
    with program.open("ab") as file:
        file.write(b"\0")
    assert "Kernel" in project.bench("run", program, "--filter=copy", "--resume", saved).stdout


def test_against_a_revision_each_side_runs_its_own_build(project, built):
    script = f"mkdir -p build; cp {built} build/b; cp factor build/b.factor"
    suites = {"build": script, "suites": {"s": {"google_benchmark": "build/b"}}}
    suite = project.write("suites.yaml", json.dumps(suites))
    project.write("factor", "1")
    commit_all(project)
    project.write("factor", "2")
    comparison = kernelmark.run(suite, filter="copy", against="HEAD", fail_above="5%")["comparison"]
    assert (comparison["passed"], comparison["geometric_mean"]) == (False, pytest.approx(0.5))


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (("run", "/bin/true"), "lists no benchmark"),
        (("run", "/bin/false"), "cannot list its benchmarks"),
        (("run", "benchmarks", "--set", "n=1"), "choose some with --filter"),
        (("run", "missing.yaml"), "give the command as `build:`"),
        (("run", "kernels.yaml"), "unknown key 'kernels'"),
        (("compare", "benchmarks", "missing.yaml"), "not JSON"),
        (("compare", "benchmarks", "benchmarks", "--drift=3%"), "take turns"),
        (("run", "benchmarks", "--filter=gone", "--json=benchmarks"), "cannot write"),
    ],
)
def test_refusals(project, program, arguments, words):
    project.write("missing.yaml", "suites: {s: {google_benchmark: nothing}}")
    project.write("kernels.yaml", "suites: {s: {google_benchmark: benchmarks, kernels: [a]}}")
    done = project.bench(*arguments)
    assert (done.returncode, words in done.stderr) == (2, True), done.stderr


def test_its_saved_files_keep_counters_twins_and_complexity(project, program):
    flags = [
        "--benchmark_filter=copy|twice",
        "--benchmark_out=out.json",
        "--benchmark_min_time=0.001",
    ]
    subprocess.run([program, *flags], cwd=project.folder, check=True, capture_output=True)
    report = read_report(project.folder / "out.json")
    rows = {row.kernel: row for row in report.benchmarks}
    assert (rows["copy"].threads, rows["copy"].counters) == (1, {"hits": 3, "threads": 7})
    assert rows["twice#2"].real_time == pytest.approx(3 * rows["twice"].real_time)
    assert [(fit.big_o, round(fit.real_coefficient)) for fit in report.complexity] == [("N", 1000)]
    assert "ns x N" in project.bench("report", "out.json").stdout

"""`bench history`. Times are reported by the program itself, so that no load can move a verdict."""

import json

import pytest

import kernelmark
from google_programs import build, needs_library
from repositories import commit_all

PROGRAM = """
#include <benchmark/benchmark.h>
#include <fstream>
static void spend(benchmark::State& state, const char* file) {
  double micros = 0;
  if (!(std::ifstream(file) >> micros)) state.SkipWithError("no time");
  for (auto _ : state) state.SetIterationTime(1e-6 * micros);
}
BENCHMARK_CAPTURE(spend, a, "a")->UseManualTime();
BENCHMARK_CAPTURE(spend, b, "b")->UseManualTime();
BENCHMARK_MAIN();
"""


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return build(PROGRAM, tmp_path_factory.mktemp("google") / "program")


def commit_times(project, program, times):
    """Each is that of `a`, or None for a commit that does not build."""
    script = f"grep -v None a || {{ echo no good; exit 1; }}; mkdir -p build; cp {program} build/b"
    suites = {"build": script, "suites": {"s": {"google_benchmark": "build/b"}}}
    project.write("suites.yaml", json.dumps(suites))
    project.write("b", "10")
    commits = []
    for number, time in enumerate(times):
        project.write("a", str(time))
        commits.append(commit_all(project, f"Step <b>{number}"))
    return commits


def changes(report):
    return {
        step["commit"]: round(1 / case["speedup"], 2)
        for step in report["history"]
        for case in (step["comparison"] or {"cases": []})["cases"]
        if case["verdict"] in ("faster", "slower")
    }


@needs_library
def test_it_names_the_commits_and_steps_over_those_that_cannot_run(project, program):
    commits = commit_times(project, program, [None, 100, 105, None, 126, "broken", 63])
    views = ("--json=out.json", "--html=out.html", "--markdown=out.md", "--csv=out.csv")
    done = project.bench("history", f"{commits[0]}..", *views)
    assert done.returncode == 0, done.stderr
    assert changes(project.report()) == {commits[2]: 1.05, commits[4]: 1.2, commits[6]: 0.5}
    for words in (
        f"SLOWER in {commits[4][:10]} Step <b>4 (or in {commits[3][:10]}, before it)",
        f"FAILED in {commits[5][:10]}",
        f"since {commits[4][:10]}",
        "no good",
        "▆▆█.▁",
    ):
        assert words in done.stdout
    page = (project.folder / "out.html").read_text()
    assert ("Trend" in page, "<svg" in page, "Step <b>" in page) == (True, True, False)
    assert (project.folder / "out.csv").read_text().count(commits[2]) == 2
    assert "SLOWER in" in project.bench("report", "out.json").stdout
    # Each view may replace an earlier one of its kind.
    assert project.bench("history", f"{commits[5]}..", *views).returncode == 0


@needs_library
def test_a_long_range_is_bisected(project, program):
    commits = commit_times(project, program, [100] * 13 + [120] * 20 + [100] * 32)
    report = kernelmark.history(f"{commits[0]}..HEAD", project.folder / "suites.yaml", filter="/a/")
    assert changes(report) == {commits[13]: 1.2, commits[33]: 0.83}
    assert len(report["history"]) <= 14


@needs_library
def test_small_changes_that_add_up_show_between_the_ends(project, program):
    commits = commit_times(project, program, [1000, 1015, 1030, 1045])
    report = kernelmark.history(f"{commits[0]}..", project.folder / "suites.yaml", filter="/a/")
    assert (changes(report), report["comparison"]["cases"][0]["verdict"]) == ({}, "slower")


@needs_library
def test_resuming_measures_only_the_rest(project, program):
    commits, saved = (
        commit_times(project, program, [100, 110, 110, 55]),
        project.folder / "out.json",
    )
    suite = project.folder / "suites.yaml"
    first = kernelmark.history(f"{commits[0]}..{commits[1]}", suite, json=saved)
    first["history"][0]["subject"] = "Kept"
    saved.write_text(json.dumps(first))
    report = kernelmark.history(f"{commits[0]}..", suite, resume=saved)
    assert [step["commit"] for step in report["history"]] == commits[1:]
    assert (report["history"][0]["subject"], changes(report)[commits[3]]) == ("Kept", 0.5)
    with pytest.raises(kernelmark.UsageError, match="starts at this commit"):
        kernelmark.history(f"{commits[1]}..", suite, resume=saved)


def test_each_commit_runs_its_own_kernels_and_not_the_working_trees(project, monkeypatch):
    monkeypatch.syspath_prepend(project.folder / "src")
    project.write("k.py", "from helper import total")
    suite = project.suite(
        op="sum", params={"n": 1}, kernels=[{"name": "k", "python": "k.py:total"}]
    )
    commits = []
    for step in ("pass", "time.sleep(0.003)", "pass"):
        project.write(
            "src/helper.py", f"import time\ndef total(x):\n    {step}\n    return x.sum()"
        )
        commits.append(commit_all(project))
    project.write("src/helper.py", "raise ImportError")
    steps = kernelmark.history(f"{commits[0]}..", suite)["history"]
    assert [step["comparison"]["cases"][0]["verdict"] for step in steps] == ["slower", "faster"]


@pytest.mark.parametrize(
    ("span", "words"),
    [("HEAD", "OLD..NEW"), ("a...b", "OLD..NEW"), ("HEAD..HEAD", "no commits"), ("x..", "no rev")],
)
def test_a_bad_range_is_refused(project, span, words):
    project.write("k.py", "def total(x): return x.sum()")
    suite = project.suite(
        op="sum", params={"n": 1}, kernels=[{"name": "k", "python": "k.py:total"}]
    )
    commit_all(project)
    with pytest.raises(kernelmark.UsageError, match=words):
        kernelmark.history(span, suite)

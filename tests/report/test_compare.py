import json
import math
import random

import pytest

import kernelmark
from kernelmark.stats.intervals import pooled_speedup, significant_together
from samples import FORMAT_1, row, save


@pytest.fixture
def paths(tmp_path):
    return tmp_path / "old.json", tmp_path / "new.json"


def by_kernel(comparison):
    return {case["name"].split("/")[1]: case for case in comparison["cases"]}


def test_every_kind_of_change(paths):
    old = {"slow": 100, "quick": 400, "drifts": 100, "gone": 1, "breaks": 1, "hides": 1}
    save(paths[0], old, failed=["mended", "broken"], skipped=["returns"])
    new = {"slow": 200, "quick": 100, "drifts": 112, "fresh": 9, "mended": 9, "returns": 9}
    save(paths[1], new, failed=["breaks", "broken"], skipped=["hides"])
    comparison = kernelmark.compare(*paths, fail_above="5%")
    cases = by_kernel(comparison)
    assert {kernel: case["verdict"] or case["status"] for kernel, case in cases.items()} == {
        **{"slow": "slower", "quick": "faster", "drifts": "inconclusive"},
        **{"gone": "removed", "fresh": "added", "mended": "fixed"},
        **{"breaks": "failed", "broken": "failed", "hides": "skipped", "returns": "skipped"},
    }
    assert [kernel for kernel, case in cases.items() if case["fails_gate"]] == ["slow", "breaks"]
    assert comparison["geometric_mean"] == pytest.approx((0.5 * 4 / 1.12) ** (1 / 3))
    assert not comparison["passed"]


def test_the_command_gates_only_when_asked(project, paths):
    save(paths[0], [row("k", 100, relative_error=1e-7)])
    save(paths[1], [row("k", 200, relative_error=3e-3)], cpu_model="Another")
    done = project.bench("compare", *paths)
    assert done.returncode == 0
    for words in ("+100%", "slower", "1.0e-07 to 3.0e-03", "cpu_model differs"):
        assert words in done.stdout
    refused = project.bench("compare", *paths, "--fail-above", "5%")
    assert (refused.returncode, "cpu_model differs" in refused.stderr) == (2, True)
    assert project.bench("compare", *paths, "--fail-above", "5%", "--force").returncode == 1
    save(paths[1], [row("k", 200, relative_error=3e-3)])
    gated = project.bench("compare", *paths, "--fail-above", "5%", "--json", "out.json")
    assert (gated.returncode, "REGRESSION s/k/" in gated.stdout) == (1, True)
    assert project.report()["cases"][0]["speedup"] == pytest.approx(0.5)
    assert project.bench("compare", *paths, "--fail-above", "150%").returncode == 0
    assert project.bench("compare", *reversed(paths), "--fail-above", "5%").returncode == 0


def test_a_slowdown_that_drift_could_explain_leaves_the_gate_undecided(project, paths):
    save(paths[0], {"a": 100, "b": 100})
    save(paths[1], {"a": 125, "b": 104})
    done = project.bench("compare", *paths, "--fail-above", "5%", "--json", "out.json")
    assert (done.returncode, done.stdout.count("UNDECIDED s/")) == (3, 1)
    assert ("--against" in done.stdout, "--drift" in done.stdout) == (True, True)
    assert (project.report()["passed"], project.report()["undecided"]) == (False, True)


def test_a_gate_across_cache_modes_is_refused(paths):
    save(paths[0], [row("k", 100, cache="hot")])
    save(paths[1], [row("k", 100, cache="cold")])
    with pytest.raises(kernelmark.UsageError, match="hot, now cold"):
        kernelmark.compare(*paths, fail_above="5%")
    comparison = kernelmark.compare(*paths, fail_above="5%", force=True)
    assert (comparison["passed"], "cold" in comparison["notes"][0]) == (True, True)


@pytest.mark.parametrize("is_reversed", [False, True])
def test_a_case_that_only_one_side_ran_leaves_the_gate_undecided(paths, is_reversed):
    save(paths[is_reversed], {"a": 1, "b": 1}, skipped=["neither"])
    save(paths[not is_reversed], {"a": 1}, skipped=["b", "neither"])
    cases = by_kernel(kernelmark.compare(*paths, fail_above="5%"))
    assert [name for name, case in cases.items() if case["undecided"]] == ["b"]


def test_losing_accuracy_fails_the_gate(paths):
    save(paths[0], [row("k", 100)])
    save(paths[1], [row("k", 50, inaccurate=True)])
    assert not kernelmark.compare(*paths, fail_above="5%")["passed"]
    assert kernelmark.compare(*reversed(paths), fail_above="150%")["passed"]


def test_a_quiet_machine_can_claim_less_drift(paths):
    save(paths[0], {"a": 100, "b": 100})
    save(paths[1], {"a": 110, "b": 100})
    assert kernelmark.compare(*paths, fail_above=0.05)["undecided"]
    cases = by_kernel(kernelmark.compare(*paths, fail_above=0.05, drift="1%"))
    assert (cases["a"]["fails_gate"], cases["b"]["verdict"]) == (True, "same")


def test_a_gate_over_hundreds_of_cases_seldom_cries_wolf(paths):
    rng, alarms, misses = random.Random(0), 0, 0
    save(paths[0], {f"k{i}": 100 for i in range(300)})
    for _ in range(20):
        times = {f"k{i}": 100 * math.exp(rng.gauss(0, math.log(1.3) / 1.96)) for i in range(300)}
        save(paths[1], times | {"k0": 200})
        cases = by_kernel(kernelmark.compare(*paths, fail_above="5%", drift="30%"))
        misses += not cases.pop("k0")["fails_gate"]
        alarms += any(case["fails_gate"] for case in cases.values())
        assert any(case["verdict"] == "slower" for case in cases.values())
    assert (alarms <= 2, misses) == (True, 0)


def test_holm_steps_down_and_stops():
    assert significant_together([0.02, 0.001, 0.0124]) == [True, True, True]
    assert significant_together([0.02, 0.001, 0.013]) == [False, True, False]


@pytest.mark.parametrize("count", [6, 9, 16])
def test_the_interval_over_workers_covers_the_truth_despite_outliers(count):
    rng = random.Random(count)

    def bias():
        return rng.gauss(0, 0.01 if rng.random() < 0.9 else 0.2)

    intervals = [pooled_speedup([math.exp(bias()) for _ in range(count)])[0] for _ in range(1000)]
    assert 960 <= sum(low <= 1 <= high for _, low, high in intervals) <= 998


def test_a_gate_with_nothing_to_compare_does_not_pass(paths):
    save(paths[0], {"a": 1, "b": 1})
    with pytest.raises(kernelmark.UsageError, match="no case in common"):
        kernelmark.compare(paths[0], save(paths[1], {"c": 1}))
    with pytest.raises(kernelmark.UsageError, match="nothing to gate on"):
        kernelmark.compare(paths[0], save(paths[1], {"c": 1}, skipped=["a"]), fail_above="5%")
    with pytest.raises(kernelmark.UsageError, match="dry run"):
        kernelmark.compare(paths[0], save(paths[1], {"a": 1}, dry_run=True))
    with pytest.raises(kernelmark.UsageError, match="write 5%"):
        kernelmark.compare(paths[0], paths[0], fail_above=5)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (FORMAT_1.read_bytes()[:2000], "cut short"),
        (b"", "is empty"),
        (b"\x89PNG\r\n\x1a\n\xff\xfe", "not JSON"),
        (b"name,iterations\n", "not JSON"),
        (b"[" * 100_000, "not JSON"),
        (b'{"benchmarks": [{"name": "\\ud800", "real_time": 1}]}', "damaged"),
        (b"[1]", "no `benchmarks`"),
        (b'{"benchmarks": []}', "with any results"),
        (b'{"benchmarks": [{"name": "x", "stats": {}}]}', "with any results"),
        (b'{"benchmarks": [{"name": "x", "real_time": "1"}]}', "damaged"),
        (b'{"context": {"kernelmark_format": 2}, "benchmarks": []}', "upgrade"),
        (
            json.dumps({"context": {"kernelmark_format": 1}, "benchmarks": [row("k", 0)]}).encode(),
            "a time of 0",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_truncated_or_foreign_file_gets_a_clear_error(paths, content, words):
    paths[0].write_bytes(content)
    with pytest.raises(kernelmark.UsageError, match=f"old.json.*{words}"):
        kernelmark.compare(paths[0], FORMAT_1)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_report_that_passed_through_windows(paths, encoding):
    paths[0].write_text(FORMAT_1.read_text(), encoding, newline="\r\n")
    assert kernelmark.compare(paths[0], FORMAT_1)["geometric_mean"] == 1


def test_an_output_never_replaces_an_input(project, paths):
    before = save(paths[0], {"k": 1}).read_text()
    assert project.bench("compare", paths[0], paths[0], "--json", "old.json").returncode == 2
    assert project.bench("report", "--csv", "old.json", FORMAT_1).stdout.startswith("name,")
    assert paths[0].read_text() == before

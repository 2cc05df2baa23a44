"""`bench tune`. The variants' costs lie far apart, so that no load on the machine reorders them."""

import os
import signal
import subprocess
import time

import numpy as np
import pytest

import kernelmark

SOURCE = """
#include <cstdlib>
#include <kernelmark.h>
static_assert(MODE != 1, "the tile is too large");
const char* kernelmark_kernel(const km_call* call) {
  const float* x = (const float*)call->in[0];
  float* out = (float*)call->out[0];
  if (MODE == 2) return "unsupported: odd tiles";
  if (MODE == 3) abort();
  for (volatile int step = 0; MODE == 4 || step < (MODE ? 1 : COST * 3000);) step = step + 1;
  for (int i = 0; i < 64; ++i) out[i] = MODE == 6 ? float(_Float16(x[i] * 3)) : x[i] * 3;
  if (MODE == 5) out[7] = 0;
  return nullptr;
}
"""
KERNELS = """
import pathlib, time

def triple(x):
    return 3 * x

def kernel(x, COST, MODE="right"):
    if MODE == "unsupported":
        raise NotImplementedError(f"a cost of {COST}")
    if MODE == "bug":
        return x + None
    # Right on the usual data, which is not large.
    if MODE == "small":
        return 3 * x.clip(-10, 10)
    time.sleep(COST / 1000)
    return 3 * x

def by_shape(x, BEST):
    if BEST not in (0, len(x)):
        raise ValueError("unsupported size")
    time.sleep(0 if BEST else 0.05)
    return 3 * x

def logged(x, A, B):
    with open("calls", "a") as log:
        print(A, B, file=log)
    time.sleep(A / 1000)
    return 3 * x
"""


@pytest.fixture
def tuning(project):
    project.write("k.py", KERNELS)
    project.write("k.cpp", SOURCE)

    def run(entry, *flags, n=64, command="tune", **keys):
        operation = {"reference": "k.py:triple", "params": {"n": n}, "inputs": {"x": "fp32[n]"}}
        project.suite(**operation, kernels=[{"name": "k", **entry}], **keys)
        done = project.bench(command, "--json", "out.json", *flags)
        return done, project.report() if done.returncode < 2 else None

    return run


def statuses(report, name):
    return {trial["defines"][name]: trial["status"] for trial in report["searches"][0]["trials"]}


def test_each_kind_of_bad_variant_costs_only_itself(tuning):
    entry = {"source": "k.cpp", "defines": {"MODE": list(range(7)), "COST": [1, 30]}}
    done, report = tuning(entry | {"where": "MODE != 4 or COST == 1"})
    assert done.returncode == 0, done.stdout
    expected = ["timed", "invalid", "invalid", "crashed", "timeout", "wrong", "inaccurate"]
    assert statuses(report, "MODE") == dict(enumerate(expected))
    (winner,) = report["winners"]
    assert (winner["suite"], winner["params"], winner["kernel"]) == ("s", {"n": 64}, "k")
    assert (winner["defines"], winner["flags"]) == ({"MODE": 0, "COST": 1}, "-DMODE=0 -DCOST=1")
    assert winner["name"] in [row["name"] for row in report["benchmarks"]]
    assert {f["status"] for f in report["failed"]} == {"crashed", "timeout", "wrong"}
    for text in ("the tile is too large", "odd tiles", "Winner: MODE=0 COST=1", "-DMODE=0"):
        assert done.stdout.count(text) == 1, done.stdout
    assert "no answer in 120 s" not in done.stdout


def test_leaders_that_only_the_full_checks_refuse_do_not_win(tuning):
    defines = {"MODE": ["right", "small"], "COST": list(range(5, 15))}
    entry = {"python": "k.py:kernel", "defines": defines, "where": "MODE == 'small' or COST == 5"}
    _, report = tuning(entry)
    assert [winner["defines"] for winner in report["winners"]] == [{"MODE": "right", "COST": 5}]
    assert [failure["status"] for failure in report["failed"]] == ["wrong"] * 10


def test_a_time_budget_ends_a_search_in_which_everything_hangs(tuning):
    entry = {"source": "k.cpp", "defines": {"MODE": [4], "COST": list(range(50))}}
    done, report = tuning(entry, "--budget", "1s")
    assert (done.returncode, [f["status"] for f in report["failed"]]) == (1, ["timeout"])


def test_no_winner_is_a_failure(tuning):
    defines = {"MODE": ["unsupported", "bug"], "COST": [1, 2]}
    done, report = tuning({"python": "k.py:kernel", "defines": defines})
    assert (done.returncode, report["winners"]) == (1, [])
    assert statuses(report, "MODE") == {"unsupported": "invalid", "bug": "error"}
    assert "No winner" in done.stdout


def test_the_best_single_choice_comes_from_the_saved_report(tuning, project):
    entry = {"python": "k.py:by_shape", "defines": {"BEST": [64, 0, 128]}}
    _, report = tuning(entry, n=[64, 128], vary_data=False)
    assert [(w["params"]["n"], w["defines"]["BEST"]) for w in report["winners"]] == [
        (64, 64),
        (128, 128),
    ]
    shown = project.bench("report", "out.json", "--markdown", "-").stdout
    assert "Best single choice: BEST=0" in shown


def test_a_budget_samples_the_space_and_resuming_goes_on(tuning, project):
    entry = {"python": "k.py:logged", "defines": {"A": [0], "B": list(range(1000))}}

    def tried(*flags):
        _, report = tuning(entry, "--budget", "12x", *flags)
        (search,) = report["searches"]
        assert (search["variants"], len(report["winners"])) == (1000, 1)
        assert len(report["benchmarks"]) <= 9
        return [trial["defines"]["B"] for trial in search["trials"]]

    first = tried()
    assert len({*(project.folder / "calls").read_text().splitlines()}) == len(first) == 12
    second = tried("--resume", "out.json")
    assert (second[:12], len(set(second))) == (first, 24)
    project.write("k.py", KERNELS + "# Edited.")
    assert len(tried("--resume", "out.json")) == 12


def test_resuming_a_finished_search_measures_nothing(tuning):
    entry = {"source": "k.cpp", "defines": {"MODE": [0, 1, 5], "COST": [1, 30]}}
    _, first = tuning(entry)
    done, second = tuning(entry, "--resume", "out.json")
    assert done.returncode == 0
    assert second | {"context": {}} == first | {"context": {}}
    assert "incomplete" not in second["context"]


def test_ctrl_c_gives_the_best_so_far(tuning, project):
    entry = {"python": "k.py:logged", "defines": {"A": [1], "B": list(range(20_000))}}
    tuning(entry, "--budget", "1x")
    (log := project.folder / "calls").write_text("")
    command = [*project.command, "tune", "--json", "out.json"]
    with subprocess.Popen(
        command, cwd=project.folder, stdout=subprocess.PIPE, text=True
    ) as process:
        # Past the first wave, whose size goes by the CPUs.
        while len(set(log.read_text().splitlines())) <= 4 * os.cpu_count() + 1:
            assert process.poll() is None
            time.sleep(0.05)
        process.send_signal(signal.SIGINT)
        assert "Winner: A=1" in process.communicate(timeout=200)[0]
    report = project.report()
    assert (process.returncode, report["context"]["incomplete"]) == (130, True)
    assert report["winners"][0]["name"] in [row["name"] for row in report["benchmarks"]]


def test_bench_run_skips_invalid_variants_unless_all_are(tuning):
    entry = {"source": "k.cpp", "defines": {"MODE": [0, 1, 2], "COST": [1, 2]}}
    done, report = tuning(entry, "--dry-run", command="run")
    assert (done.returncode, len(report["skipped"]), report["failed"]) == (0, 4, [])
    assert done.stdout.count("the tile is too large") == done.stdout.count("odd tiles") == 1
    done, report = tuning(entry, "--dry-run", "--set", "MODE=1", command="run")
    assert (done.returncode, len(report["failed"])) == (1, 2)


def test_bad_requests(tuning):
    done, _ = tuning({"python": "k.py:triple"})
    assert (done.returncode, "nothing to tune" in done.stderr) == (2, True)
    done, _ = tuning({"python": "k.py:kernel", "defines": {"COST": 1}}, "--budget", "0s")
    assert (done.returncode, "--budget: must be above zero" in done.stderr) == (2, True)


def test_from_python_with_keywords_of_every_type_and_a_setup(project):
    def setup(x, PARTS):
        return np.split(x, PARTS)

    def kernel(parts, FAST, SCALE, num_warps):
        assert (type(FAST), type(SCALE), len(parts)) == (bool, float, 2)
        time.sleep(0 if FAST else 0.05)
        return np.concatenate(parts) * (6 * SCALE)

    defines = {"PARTS": 2, "FAST": [False, True], "SCALE": [0.5, 0.25], "num_warps": 4}
    x = np.random.default_rng(0).standard_normal(64, np.float32)
    result = kernelmark.tune(
        kernel, defines=defines, setup=setup, reference=lambda x: 3 * x, args=(x,)
    )
    assert result.best == {"PARTS": 2, "FAST": True, "SCALE": 0.5, "num_warps": 4}
    config = "triton.Config({'PARTS': 2, 'FAST': True, 'SCALE': 0.5}, num_warps=4)"
    assert result.report["winners"][0]["triton_config"] == config
    assert config in repr(result)


@pytest.mark.gpu
def test_cuda_variants_that_do_not_fit_or_fault(tuning, project):
    project.write(
        "k.cu",
        """
        __global__ void triple(const float* x, float* out) {
          if (FAULT) *(volatile float*)8 = 0;
          if (threadIdx.x < 64) out[threadIdx.x] = 3 * x[threadIdx.x];
        }
        """,
    )
    entry = {"source": "k.cu", "call": "triple<<<1, THREADS, 0, stream>>>(x, out)"}
    defines = {"THREADS": [32, *range(64, 1025, 32), 2048], "FAULT": [0, 1]}
    entry |= {"defines": defines, "where": "not FAULT or THREADS == 96"}
    done, report = tuning(entry, arrays="cupy")
    found = {tuple(t["defines"].values()): t["status"] for t in report["searches"][0]["trials"]}
    refused = {key: status for key, status in found.items() if status != "timed"}
    assert refused == {(32, 0): "wrong", (2048, 0): "invalid", (96, 1): "error"}
    assert (done.returncode, len(report["winners"])) == (0, 1)


@pytest.mark.gpu
def test_triton_variants(tuning, project):
    pytest.importorskip("triton")
    project.write(
        "t.py",
        """
        import triton, triton.language as tl

        @triton.jit
        def kernel(x, out, BLOCK: tl.constexpr):
            at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
            tl.store(out + at, 3 * tl.load(x + at))

        def triple(x, out, BLOCK, num_warps):
            kernel[(len(x) // BLOCK,)](x, out, BLOCK=BLOCK, num_warps=num_warps)
        """,
    )
    entry = {"python": "t.py:triple", "defines": {"BLOCK": [96, 128, 256], "num_warps": [1, 4]}}
    _, report = tuning(entry, n=3072, arrays="torch.cuda")
    assert statuses(report, "BLOCK") == {96: "invalid", 128: "timed", 256: "timed"}
    assert report["winners"][0]["triton_config"].startswith("triton.Config({'BLOCK': ")

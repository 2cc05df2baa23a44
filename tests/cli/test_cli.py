import os
import signal
import subprocess
import time
from pathlib import Path

import pytest

from places import gpu_obstacle
from processes import has_ended
from samples import FORMAT_1

SHIPPED = Path(__file__).parents[2] / "suites.yaml"
SMALL = dict.fromkeys(
    ("PARALLEL_REDUCTIONS_LENGTH", "RELU_LENGTH", "BF16_LENGTH", "WAVE_LENGTH"), "5000"
) | {
    "SWIGLU_ROWS": "4",
    "SWIGLU_DIM": "48",
}
without_gpu = pytest.mark.skipif("not gpu_obstacle()", reason="needs a machine with no GPU")


def quick_sum(project, **keys):
    usual = {"params": {"n": 1000}, "kernels": ["cpu.tuned", "cpu.numpy"], "baseline": "cpu.numpy"}
    return project.suite(op="sum", **usual | keys)


def test_init_writes_the_shipped_suite_once(project):
    assert project.bench("init").returncode == 0
    assert (project.folder / "suites.yaml").read_text() == SHIPPED.read_text()
    project.write("suites.yaml", "mine")
    assert project.bench("init").returncode == 2
    assert (project.folder / "suites.yaml").read_text() == "mine"


def test_the_shipped_suite_runs_what_it_lists_within_80_columns(project):
    arguments = (SHIPPED, "--filter", r"/cpu\.")
    done = project.bench("run", *arguments, "--min-time", "1ms", "--json", "out.json", **SMALL)
    assert done.returncode == 0
    report = project.report()
    listed = project.bench("list", *arguments, **SMALL).stdout.splitlines()
    reported = [row["name"] for row in report["benchmarks"] + report["skipped"]]
    assert sorted(reported) == sorted(line.split()[0] for line in listed)
    lines = [line for line in done.stdout.splitlines() if not line.startswith("Skipped")]
    assert max(map(len, lines)) <= 80
    assert "\N{HORIZONTAL ELLIPSIS}" not in done.stdout
    assert "\x1b" not in done.stdout


def test_the_report(project):
    suite = quick_sum(project, params={"n": "${LENGTH:-1000}"})
    assert project.bench("run", suite, "--json", "out.json", SECRET="hunter2").returncode == 0
    report = project.report()
    assert report["context"]["kernelmark_format"] == report["context"]["json_schema_version"] == 1
    assert report["context"]["variables"] == {"LENGTH": "1000"}
    assert "hunter2" not in str(report)
    tuned, numpy = report["benchmarks"]
    assert tuned["name"] == tuned["run_name"] == "s/cpu.tuned/n:1000/data:uniform/threads:1"
    assert tuned["params"] == {"n": 1000, "data": "uniform"}
    assert (tuned["time_unit"], tuned["cache"], tuned["run_type"]) == ("ns", "hot", "iteration")
    assert tuned["bytes_per_second"] == pytest.approx(4000 / tuned["real_time"] * 1e9)
    assert tuned["real_time_low"] <= tuned["real_time"] <= tuned["real_time_high"]
    assert tuned["speedup_low"] <= tuned["speedup"] <= tuned["speedup_high"]
    assert (numpy["speedup"], numpy["verdict"], numpy["family_index"]) == (1, "same", 1)


def test_repetitions_add_aggregates(project):
    suite = quick_sum(project, kernels="cpu.numpy")
    project.bench("run", suite, "--repetitions", 3, "--json", "out.json")
    rows = project.report()["benchmarks"]
    kinds = [row.get("repetition_index", row.get("aggregate_name")) for row in rows]
    assert kinds == [0, 1, 2, "mean", "median", "stddev", "cv"]
    assert rows[4]["real_time"] == sorted(row["real_time"] for row in rows[:3])[1]


def test_a_dry_run_times_one_call_and_saves_under_reports(project):
    assert project.bench("run", quick_sum(project), "--dry-run").returncode == 0
    (saved,) = (project.folder / "reports/runs").iterdir()
    report = project.report(saved)
    assert report["context"]["dry_run"] is True
    assert [row["iterations"] for row in report["benchmarks"]] == [1, 1]


def test_a_wrong_kernel_is_unmissable_and_exits_1(project):
    project.write("k.py", "def f(x):\n    print('chatter')\n    return 0")
    suite = quick_sum(project, kernels=["cpu.numpy", {"name": "[red]k", "python": "k.py:f"}])
    done = project.bench("run", suite, "--json", "out.json")
    assert done.returncode == 1
    assert "WRONG [red]k: expected" in done.stdout
    assert "chatter" not in done.stdout
    assert [row["kernel"] for row in project.report()["benchmarks"]] == ["cpu.numpy"]


def test_an_inaccurate_row_is_marked_and_not_crowned(project):
    project.write(
        "k.py",
        """
        import time
        def rough(x): return x.sum(dtype=float) + (100 if x.min() >= 0 else 0)
        def slow(x): time.sleep(0.02); return x.sum(dtype=float)
        """,
    )
    kernels = [{"name": name, "python": f"k.py:{name}"} for name in ("rough", "slow")]
    done = project.bench("run", project.suite(op="sum", params={"n": "100k"}, kernels=kernels))
    rough, slow = (line for line in done.stdout.splitlines() if line.startswith(("rough", "slow")))
    assert ("!" in rough, "*" in rough, "!" in slow, "*" in slow) == (True, False, False, True)


@pytest.mark.parametrize(
    ("arguments", "variables", "words"),
    [
        ([], {"PARALLEL_REDUCTIONS_LENGTH": "0"}, "PARALLEL_REDUCTIONS_LENGTH=0: n: must be"),
        ([], {"PARALLEL_REDUCTIONS_LENGTH": "abc"}, "'abc' is not a count"),
        ([], {"PARALLEL_REDUCTIONS_LENGTH": "2^50"}, "needs 4 PiB of cpu memory"),
        ([], {"KERNELMARK_ISA": "mmx"}, "KERNELMARK_ISA"),
        (["--filter", "("], {}, "no regular expression"),
        (["--filter", "nothing"], {}, "no case matches"),
        (["--min-time", "fast"], {}, "--min-time: min_time: 'fast'"),
        (["--threads", "0"], {}, "--threads"),
        (["--set", "n"], {}, "PARAM=VALUE"),
        (["--set", "rowz=1"], {}, "did you mean 'rows'"),
        (["--require", "cdua"], {}, "did you mean 'cuda'"),
        (["--json", "."], {}, "it is a folder"),
        (["--json", "out.json/x.json"], {}, "cannot write"),
        (["--json", SHIPPED], {}, "is the suite file"),
        (["--frobnicate"], {}, "No such option"),
    ],
)
def test_bad_input_exits_2_and_loses_nothing(project, arguments, variables, words):
    earlier = project.write("out.json", FORMAT_1.read_text())
    done = project.bench("run", SHIPPED, "--json", earlier, *arguments, **variables)
    assert (done.returncode, done.stdout) == (2, "")
    assert words in done.stderr
    assert "Traceback" not in done.stderr
    assert earlier.read_text() == FORMAT_1.read_text()


@without_gpu
def test_without_a_gpu(project):
    suite = project.suite(op="relu", params={"n": 8}, kernels=["cpu.tuned", "cuda.*"])
    done = project.bench("run", suite)
    assert done.returncode == 0
    assert sum(gpu_obstacle() in line for line in done.stdout.splitlines()) == 1
    assert gpu_obstacle() in project.bench("list", suite).stdout
    assert gpu_obstacle() in project.bench("info").stdout
    assert project.bench("run", suite, "--require", "cuda").returncode == 1
    assert project.bench("run", suite, "--filter", "cuda", "--json", "out.json").returncode == 2
    assert not (project.folder / "out.json").exists()


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_an_interrupted_run_keeps_what_finished_and_leaves_no_worker(project, stop):
    project.write(
        "k.py",
        """
        import ctypes, os, pathlib
        def f(x):
            if len(x) == 2:
                pathlib.Path("draft").write_text(str(os.getpid()))
                os.rename("draft", "pid")
                ctypes.PyDLL(None).sleep(100)
            return x.sum()
        """,
    )
    suite = project.suite(
        op="sum", params={"n": [1, 2]}, kernels=[{"name": "k", "python": "k.py:f"}]
    )
    command = [*project.command, "run", suite, "--json", "out.json"]
    with subprocess.Popen(command, cwd=project.folder, start_new_session=True) as bench:
        while not (project.folder / "pid").exists():
            assert bench.poll() is None
            time.sleep(0.02)
        worker = int((project.folder / "pid").read_text())
        os.killpg(bench.pid, stop)
    assert bench.returncode == (-stop if stop == signal.SIGKILL else 130)
    assert [row["params"]["n"] for row in project.report()["benchmarks"]] == [1]
    assert has_ended(worker)


def test_completion_offers_commands_and_flags(project):
    assert "_bench_completion" in project.bench("completion", "bash").stdout
    for words, expected in (("bench rep", "report"), ("bench run --ag", "--against")):
        asked = {"COMP_WORDS": words, "COMP_CWORD": str(words.count(" "))}
        done = project.bench(_BENCH_COMPLETE="bash_complete", **asked)
        assert done.stdout.split() == [f"plain,{expected}"]


def test_a_suite_in_an_awkward_place_runs_from_another_folder(project):
    project.write("größe 1/my kernel.py", "def summe(x): return x.sum()")
    kernel = '{name: "größe 和", python: "my kernel.py:summe"}'
    text = f"suites:\n  übung: {{op: sum, params: {{n: '9'}}, kernels: [{kernel}]}}\n"
    (project.folder / "größe 1/s 1.yaml").write_text(text, "utf-16", newline="\r\n")
    done = project.bench("run", "größe 1/s 1.yaml", "--dry-run", "--json", "out.json", LC_ALL="C")
    assert done.returncode == 0
    assert project.report()["benchmarks"][0]["name"] == "übung/größe 和/n:9/data:uniform/threads:1"

import json
import os
import resource
import signal
import subprocess
import sys
import time

import msgspec
import pytest

import kernelmark
from kernelmark.report.model import Row
from kernelmark.runs.rows import RowBuilder
from processes import has_ended
from samples import row

LOGGING = """
import os, pathlib, psutil, signal
folder = pathlib.Path(__file__).parent
def f(x):
    (folder / f"ran-{len(x)}").touch()
    if len(x) == 3 and not (folder / "stopped").exists():
        (folder / "stopped").touch()
        os.kill(psutil.Process().parent().ppid(), int(os.environ["STOP"]))
        signal.pause()
    return x.sum() + (len(x) == 2)
"""


def logged_suite(project, sizes=(1, 2, 3, 4), **keys):
    project.write("k.py", LOGGING)
    kernels = [{"name": "k", "python": "k.py:f"}]
    return project.suite(op="sum", params={"n": list(sizes)}, kernels=kernels, **keys)


def take_log(project):
    marks = sorted(project.folder.glob("ran-*"))
    for mark in marks:
        mark.unlink()
    return [int(mark.name[4:]) for mark in marks]


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_resume_runs_only_the_rest(project, stop):
    suite = logged_suite(project)
    project.bench("run", suite, "--json", "out.json", STOP=str(int(stop)))
    first = project.report()
    assert (take_log(project), len(first["benchmarks"]), len(first["failed"])) == ([1, 2, 3], 1, 1)
    assert "UNFINISHED" in project.bench("report", "out.json", "--markdown").stdout
    with pytest.raises(kernelmark.UsageError, match="unfinished"):
        kernelmark.compare(first, first, fail_above="5%")
    assert project.bench("run", suite, "--resume", "out.json").returncode == 1
    whole = project.report()
    assert kernelmark.compare(whole, whole, fail_above="5%")["passed"]
    assert take_log(project) == [3, 4]
    assert (whole["benchmarks"][0], whole["failed"]) == (first["benchmarks"][0], first["failed"])
    assert [row["per_family_instance_index"] for row in whole["benchmarks"]] == [0, 1, 2]
    project.bench("run", suite, "--resume", "out.json")
    assert (take_log(project), project.report()["benchmarks"]) == ([], whole["benchmarks"])


def test_resume_runs_an_edited_kernel_again(project):
    suite, saved = logged_suite(project, (1, 2)), project.folder / "out.json"
    assert kernelmark.run(suite, json=saved)["failed"]
    project.write("k.py", LOGGING.replace("== 2", "== 0"))
    take_log(project)
    assert not kernelmark.run(suite, resume=saved)["failed"]
    assert take_log(project) == [1, 2]


def test_resume_keeps_a_speedup_over_a_saved_baseline(project):
    kernels = {"kernels": ["cpu.numpy", "cpu.tuned"], "baseline": "cpu.numpy"}
    suite, saved = project.suite(op="sum", params={"n": 9}, **kernels), project.folder / "out.json"
    kernelmark.run(suite, filter="numpy", json=saved)
    numpy, tuned = kernelmark.run(suite, resume=saved)["benchmarks"]
    assert tuned["speedup"] == pytest.approx(numpy["real_time"] / tuned["real_time"])
    assert tuned["speedup_high"] / tuned["speedup"] >= 1 + 0.25


def test_a_gpu_row_over_a_cpu_baseline_allows_for_the_cpus_drift():
    steady = {"real_time_low": 100.0, "real_time_high": 100.0}
    baseline, own = (
        msgspec.convert(row(name, 100.0, backend=backend, **steady), Row)
        for name, backend in (("old", "cpu"), ("new", "cuda"))
    )
    own.baseline = baseline.name
    assert RowBuilder([baseline])._speedup(own, 0, {}).high == pytest.approx(1.3)


@pytest.mark.parametrize(
    ("context", "options", "words"),
    [
        ({}, {"set": {"n": 5}}, "another suite, which had the case s/k/n:1/"),
        ({}, {"set": {"n": [1, 5]}}, "another suite"),
        ({}, {"min_time": "3ms"}, "other settings"),
        ({"dry_run": True}, {}, "is of a dry run"),
        ({"against": "main"}, {}, "made with --against main"),
        ({"host_name": "elsewhere"}, {}, "another machine"),
        ({"numpy_version": "1.0"}, {}, "numpy_version is '1.0'"),
        ({"cpu_model": "Another"}, {}, "cpu_model is 'Another'"),
    ],
)
def test_resume_refuses_another_suite_or_machine(project, context, options, words):
    suite, saved = logged_suite(project, [1]), project.folder / "out.json"
    report = kernelmark.run(suite)
    report["context"] |= context
    saved.write_text(before := json.dumps(report))
    with pytest.raises(kernelmark.UsageError, match=words):
        kernelmark.run(suite, resume=saved, **options)
    assert saved.read_text() == before


@pytest.mark.parametrize("flag", ["--json", "--csv", "--html", "--markdown"])
@pytest.mark.parametrize("path", ["k.py", "k.py/x"])
def test_a_bad_output_path_is_found_before_the_run(project, flag, path):
    done = project.bench("run", logged_suite(project), flag, path)
    assert (done.returncode, "cannot write" in done.stderr, take_log(project)) == (2, True, [])


def start(project, suite, **options):
    command = [*project.command, "run", suite, "--json", "out.json"]
    return subprocess.Popen(command, cwd=project.folder, **options)


def many_sizes(project):
    return project.suite(op="sum", params={"n": list(range(1, 21))}, kernels="cpu.tuned")


def test_a_full_disk_leaves_the_last_whole_report(project):
    def fill_up():
        resource.setrlimit(resource.RLIMIT_FSIZE, (9000, 9000))

    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    bench = start(project, many_sizes(project), preexec_fn=fill_up, **pipes)
    tables, errors = bench.communicate()
    assert (bench.returncode, "cannot write out.json" in errors) == (2, True)
    assert 0 < len(project.report()["benchmarks"]) == tables.count("cpu.tuned") < 20
    assert "Saved" not in errors
    assert sorted(path.name for path in project.folder.iterdir()) == ["out.json", "suites.yaml"]


def test_a_closed_pipe_does_not_end_the_run(project):
    reader, writer = os.pipe()
    os.close(reader)
    assert start(project, many_sizes(project), stdout=writer, stderr=writer).wait() == 0
    os.close(writer)
    assert len(project.report()["benchmarks"]) == 20


TAKES_TURNS = """
import os, pathlib, time
folder = pathlib.Path(__file__).parent
def f(x):
    (folder / f"{os.environ['RUN']}-at-{len(x)}").touch()
    while not (folder / f"go-{len(x)}").exists():
        time.sleep(0.005)
    return x.sum()
"""


def test_two_runs_at_once_leave_a_whole_report_at_every_step(project):
    project.write("k.py", TAKES_TURNS)
    kernels = [{"name": "k", "python": "k.py:f"}]
    suite = project.suite(op="sum", params={"n": [1, 2, 3, 4]}, kernels=kernels)
    runs = [
        start(project, suite, stdout=subprocess.DEVNULL, env=os.environ | {"RUN": name})
        for name in "ab"
    ]
    for size in (1, 2, 3, 4):
        # Both have saved the sizes before this one, at about the same moment.
        while not all((project.folder / f"{name}-at-{size}").exists() for name in "ab"):
            assert [run.poll() for run in runs] == [None, None]
            time.sleep(0.005)
        assert size == 1 or len(project.report()["benchmarks"]) == size - 1
        (project.folder / f"go-{size}").touch()
    assert [run.wait() for run in runs] == [0, 0]
    assert len(project.report()["benchmarks"]) == 4


def test_no_process_outlives_a_supervisor_that_dies_while_its_workers_are_paused(project):
    program = """if True:
        import os
        from kernelmark.worker.kernel_server import KernelServer
        from kernelmark.worker.pool import Pool
        pool = Pool()
        workers = [pool.new_worker("cpu", None, (), None) for _ in range(2)]
        workers[1].call(60, KernelServer.inventory)
        print(*(worker.pid for worker in workers), flush=True)
        os._exit(0)
    """
    # The workers hold standard error open, so this waits for them too.
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert [has_ended(int(pid)) for pid in done.stdout.split()] == [True, True]

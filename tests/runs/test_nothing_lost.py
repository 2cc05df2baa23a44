import json
import os
import resource
import signal
import subprocess
import sys

import pytest

import kernelmark

LOGGING = """
import os, pathlib, signal
folder = pathlib.Path(__file__).parent
def f(x):
    (folder / f"ran-{len(x)}").touch()
    if len(x) == 3 and not (folder / "stopped").exists():
        (folder / "stopped").touch()
        os.kill(os.getppid(), int(os.environ["STOP"]))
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


@pytest.mark.parametrize(
    ("context", "options", "words"),
    [
        ({}, {"set": {"n": 5}}, "another suite, which had the case s/k/n:1/"),
        ({}, {"set": {"n": [1, 5]}}, "another suite"),
        ({}, {"min_time": "3ms"}, "other settings"),
        ({}, {"dry_run": True}, "not of a dry run"),
        ({"against": "main"}, {}, "made with --against main"),
        ({"host_name": "elsewhere"}, {}, "another machine"),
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
    _, errors = bench.communicate()
    assert (bench.returncode, "cannot write out.json" in errors) == (2, True)
    assert 0 < len(project.report()["benchmarks"]) < 20
    assert sorted(path.name for path in project.folder.iterdir()) == ["out.json", "suites.yaml"]


def test_a_closed_pipe_does_not_end_the_run(project):
    reader, writer = os.pipe()
    os.close(reader)
    assert start(project, many_sizes(project), stdout=writer, stderr=writer).wait() == 0
    os.close(writer)
    assert len(project.report()["benchmarks"]) == 20


def test_two_runs_at_once_leave_a_whole_report_at_every_moment(project):
    suite, looks = many_sizes(project), 0
    runs = [start(project, suite, stdout=subprocess.DEVNULL) for _ in range(2)]
    while any(run.poll() is None for run in runs):
        looks += (project.folder / "out.json").exists() and bool(project.report()["benchmarks"])
    assert ([run.returncode for run in runs], looks > 0) == ([0, 0], True)
    assert len(project.report()["benchmarks"]) == 20


def test_a_worker_whose_supervisor_died_as_it_started_runs_nothing(project):
    program = """if True:
        import os, pathlib
        from kernelmark.worker.supervisor import Mode, Outcome, Supervisor
        from kernelmark.suite.expand import load_suites
        (group,) = load_suites(pathlib.Path("suites.yaml")).groups
        attempt = Supervisor().begin(group, Mode.SAMPLE, Outcome(), print)
        os._exit(0)
    """
    logged_suite(project, [1])
    # The worker holds standard error open, so this waits for it too.
    done = subprocess.run([sys.executable, "-c", program], cwd=project.folder, capture_output=True)
    assert (done.returncode, take_log(project)) == (0, [])

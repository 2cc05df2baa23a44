"""An output replaces nothing but an earlier one of its kind, and survives its surroundings."""

import fcntl
import os
import signal
import subprocess

import pytest

import kernelmark
from kernelmark.report import files
from kernelmark.system import scratch
from samples import save

FLAGS = ("--json", "--csv", "--markdown", "--html")


def quick_sum(project, text="def f(x): return x.sum(dtype=float)", name="k.py"):
    project.write(name, text)
    kernels = [{"name": "k", "python": f"{name}:f"}, "cpu.tuned"]
    return project.suite(op="sum", params={"n": 9}, kernels=kernels)


def contents(project):
    return {path: path.read_bytes() for path in project.folder.iterdir() if path.is_file()}


def test_each_output_replaces_its_own_kind_alone(project):
    quick_sum(project)
    outputs = [word for flag in FLAGS for word in (flag, flag[2:])]
    outputs += ["--benchmark_out=console", "--benchmark_out_format=console"]
    project.write("csv", "")
    for _ in range(2):
        assert project.bench("run", *outputs).returncode == 0
    project.write("notes", "### Notes\n\n**Mine**\n\nname,age\n")
    before = contents(project)
    for flag, other in zip(FLAGS, (*FLAGS[1:], FLAGS[0]), strict=True):
        for name in (other[2:], "notes"):
            done = project.bench("run", flag, name)
            assert (done.returncode, done.stdout, "exists and is not" in done.stderr) == (
                2,
                "",
                True,
            )
    assert contents(project) == before


def test_a_comparison_replaces_a_comparison_but_no_report(project):
    for name in "abc":
        save(project.folder / name, {"k": 5})
    outputs = [word for flag in FLAGS for word in (flag, flag[2:])]
    for _ in range(2):
        assert project.bench("compare", "a", "b", *outputs).returncode == 0
    before = contents(project)
    assert [project.bench("compare", f, "a", "b", "c").returncode for f in FLAGS] == [2] * 4
    assert contents(project) == before


@pytest.mark.parametrize(("flag", "name"), [("--csv", "table"), ("--json", "empty.py")])
def test_an_output_does_not_replace_what_a_kernel_reads(project, flag, name):
    quick_sum(project, "import empty\nopen('table').read()\ndef f(x): return x.sum(dtype=float)")
    project.write("empty.py", "")
    project.bench("report", save(project.folder / "old.json", {"k": 5}), "--csv", "table")
    before = contents(project)
    done = project.bench("run", flag, name)
    assert (done.returncode, "a file that the run reads" in done.stderr) == (2, True)
    assert contents(project) == before


def test_a_dry_run_replaces_no_measured_report_and_awards_no_star(project):
    quick_sum(project)
    for _ in range(2):
        done = project.bench("run", "--dry-run", "--json", "out.json")
        assert (done.returncode, "*" in done.stdout) == (0, False)
    assert "*" not in project.bench("report", "out.json").stdout
    assert "*" in project.bench("run", "--json", "out.json").stdout
    assert project.bench("run", "--dry-run", "--json", "out.json").returncode == 2
    assert "dry_run" not in project.report()["context"]


def test_a_log_that_the_shell_has_opened_is_added_to(project):
    quick_sum(project)
    with (log := project.write("log", "earlier\n")).open("a") as stream:
        command = [*project.command, "run", "--json", "/dev/stdout"]
        subprocess.run(command, cwd=project.folder, stdout=stream, check=True)
    text = log.read_text()
    assert (text[:8], text.count('"benchmarks"'), "2 cases passed" in text) == (
        "earlier\n",
        1,
        True,
    )


@pytest.mark.parametrize(
    "arguments",
    [
        ["compare", "a.json", "a.json", "--fail-above", "5%", "--markdown", "-"],
        ["compare", "a.json", "a.json", "--csv", "/dev/stdout"],
        ["run", "--json", "-"],
        ["list"],
    ],
)
def test_a_closed_pipe_changes_no_exit_code(project, arguments):
    quick_sum(project, "def f(x):\n    print('chatter')\n    return x.sum(dtype=float)")
    save(project.folder / "a.json", {"k": 5})
    reader, writer = os.pipe()
    os.close(reader)
    command = [*project.command, *arguments]
    assert subprocess.call(command, cwd=project.folder, stdout=writer, stderr=writer) == 0
    os.close(writer)


def test_paths_that_are_not_utf_8(project):
    project.folder /= os.fsdecode(b"caf\xe9")
    project.write("good.py", "def f(x): return x.sum(dtype=float)")
    project.write("bad.py", "def f(x): raise ValueError")
    project.write("bad.cpp", "oops")
    kernels = [{"name": name, "python": f"{name}.py:f"} for name in ("good", "bad")]
    kernels.append({"name": "c", "source": "bad.cpp"})
    project.suite(op="sum", params={"n": 9}, kernels=kernels)
    assert project.bench("run", "--json", "out.json", "--csv", "out.csv").returncode == 1
    first = project.report()
    assert ["caf\\udce9" in failure["message"] for failure in first["failed"]] == [True, True]
    assert project.bench("run", "--resume", "out.json").returncode == 1
    assert project.report()["benchmarks"] == first["benchmarks"]


def test_control_codes_reach_no_view_and_no_message(project):
    quick_sum(project, r"raise ValueError('\x1b[2J\x9b\r')")
    project.bench("run", "--json", "out.json")
    shown = [project.bench("report", "out.json", flag).stdout for flag in FLAGS[1:]]
    project.suite(op="k.py:Operation", kernels=[])
    for text in (*shown, project.bench("run").stderr):
        assert ("x1b" in text, "\x1b" in text, "\x9b" in text) == (True, False, False)


def test_a_dry_run_does_not_save_after_every_group(project, monkeypatch):
    class Clock:
        """A save takes a second, and all else no time."""

        seconds = 0.0

        def monotonic(self):
            return self.seconds

    def encode(report):
        clock.seconds += 1
        return usual(report)

    clock, usual = Clock(), files.encode
    monkeypatch.setattr(files, "encode", encode)
    monkeypatch.setattr(files.ReportFile, "_SMALL_BYTES", 0)
    for module in ("report.files", "runs.suite_run"):
        monkeypatch.setattr(f"kernelmark.{module}.time", clock)
    suite = project.suite(op="sum", params={"n": list(range(1, 21))}, kernels="cpu.tuned")
    report = kernelmark.run(suite, dry_run=True, min_time="100s", json=project.folder / "out.json")
    assert len(report["benchmarks"]) == 20
    assert clock.seconds <= 4


@pytest.mark.parametrize("stop", [signal.SIGHUP, signal.SIGKILL])
def test_the_copy_of_a_revision_does_not_outlast_the_next_run(project, stop):
    text = f"""
    import os, psutil, signal
    def f(x):
        os.kill(psutil.Process().parent().ppid(), {int(stop)})
        signal.pause()
    """
    quick_sum(project, text)
    git = ["git", "-c", "user.name=t", "-c", "user.email=t@example.com"]
    for arguments in (["init"], ["add", "."], ["commit", "-m", "a commit"]):
        subprocess.run([*git, *arguments], cwd=project.folder, check=True, capture_output=True)
    done = subprocess.run(
        [*project.command, "run", "--against", "HEAD"],
        cwd=project.folder,
        preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL),
    )
    is_left = any(project.folder.glob("cache/**/k.py"))
    assert (done.returncode, is_left) == ((130, False) if stop == signal.SIGHUP else (-9, True))
    assert project.bench("run", "--filter", "tuned").returncode == 0
    assert not any(project.folder.glob("cache/**/k.py"))


def test_a_run_clears_what_was_abandoned_but_not_what_is_in_use(project):
    suite = quick_sum(project)
    left = [
        project.write(name, "half") for name in (".kernelmark-a.tmp", "cache/scratch/build-7/x")
    ]
    with (
        (draft := project.write(".kernelmark-b.tmp", "half")).open() as file,
        scratch.folder("build") as folder,
    ):
        fcntl.flock(file, fcntl.LOCK_EX)
        project.bench("run", suite, "--json", "out.json")
        assert [path.exists() for path in (*left, draft, folder)] == [False, False, True, True]

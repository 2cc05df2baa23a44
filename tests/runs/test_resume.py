"""--resume keeps a result exactly as long as the code behind it stays the same."""

import os
import shutil
import subprocess

import pytest

import kernelmark

TOTAL = "def total(x): return x.sum(dtype=float) + OFFSET\n"
HERE = "import ctypes, pathlib\nhere = pathlib.Path(__file__).parent\n"
IN_CPP = """
#include <kernelmark.h>
#include "tune.h"
extern "C" int offset();
const char* kernelmark_kernel(const km_call* call) {
  double total = TUNE + offset();
  for (int64_t i = 0; i < call->ints[0]; ++i) total += static_cast<const float*>(call->in[0])[i];
  *static_cast<double*>(call->out[0]) = total;
  return nullptr;
}
"""
OPERATION = """
from kernelmark import ArrayOperation, Tensor
from factor import FACTOR
class Scale(ArrayOperation):
    n: int
    def inputs(self): return [Tensor("float32", self.n)]
    outputs = inputs
    def exact(self, xp, x): return FACTOR * x
    def bound(self, xp, exact, x): return 0
"""


def sum_suite(project, mine="k.py:total", sizes=(9,), **keys):
    """Beside a built-in kernel and another of the user's, which no edit concerns."""
    project.write("other.py", "OFFSET = 0\n" + TOTAL)
    entry = {"python": mine} if isinstance(mine, str) else mine
    kernels = [
        {"name": "mine", **entry},
        {"name": "other", "python": "other.py:total"},
        "cpu.tuned",
    ]
    return project.suite(op="sum", params={"n": list(sizes)}, kernels=kernels, **keys)


def run(project, **options):
    """Resumes if it can. Gives the kernels whose rows are new, and the report."""
    saved = project.folder / "out.json"
    earlier = project.report()["benchmarks"] if saved.exists() else []
    options["resume" if saved.exists() else "json"] = saved
    report = kernelmark.run(project.folder / "suites.yaml", **options)
    times = {(row["real_time"], row["cpu_time"]) for row in earlier}
    new = (row for row in report["benchmarks"] if (row["real_time"], row["cpu_time"]) not in times)
    return {row["kernel"] for row in new}, report


def check_that_only_mine_runs_again(project, edit):
    assert run(project)[1]["failed"] == []
    assert run(project)[0] == set()
    edit()
    new, report = run(project)
    assert (new, [(f["kernel"], f["status"]) for f in report["failed"]]) == (
        set(),
        [("mine", "wrong")],
    )
    assert "mine" not in {row["kernel"] for row in report["benchmarks"]}
    assert "incomplete" not in report["context"]


def build_library(project, offset):
    source = project.write("offset.c", f"int offset(void) {{ return {offset}; }}")
    subprocess.run(
        ["cc", "-shared", "-fPIC", source, "-o", source.with_name("liboffset.so")], check=True
    )


@pytest.mark.parametrize(
    ("mine", "text", "edited", "content"),
    [
        ("k.py:total", "from helper import OFFSET\n" + TOTAL, "helper.py", "OFFSET = 5"),
        ("k:total", "from helper import OFFSET\n" + TOTAL, "k.py", "OFFSET = 5\n" + TOTAL),
        (
            "k.py:total",
            TOTAL.replace("OFFSET", "__import__('helper').OFFSET"),
            "helper.py",
            "OFFSET = 5",
        ),
        ("k.py:total", "OFFSET = int((here / 'data').read_text())\n" + TOTAL, "data", "5"),
        ("k.py:total", TOTAL.replace("OFFSET", "int((here / 'data').read_text())"), "data", "5"),
        (
            "k.py:total",
            "try: OFFSET = int((here / 'new').read_text())\nexcept OSError: OFFSET = 0\n" + TOTAL,
            "new",
            "5",
        ),
    ],
    ids=["import", "module", "late import", "data", "late data", "optional data"],
)
def test_a_file_that_a_python_kernel_loaded(project, mine, text, edited, content):
    for name, start in (("k.py", HERE + text), ("helper.py", "OFFSET = 0"), ("data", "0")):
        project.write(name, start)
    sum_suite(project, mine)
    check_that_only_mine_runs_again(project, lambda: project.write(edited, content))


def test_a_library_that_a_python_kernel_loaded(project):
    project.write("k.py", HERE + "OFFSET = ctypes.CDLL(here / 'liboffset.so').offset()\n" + TOTAL)
    build_library(project, 0)
    sum_suite(project)
    check_that_only_mine_runs_again(project, lambda: build_library(project, 5))


def test_a_package_that_is_installed_again(project, monkeypatch):
    def install(offset):
        top = project.write("site-packages/fast/__init__.py", "from fast.inner import total")
        project.write("site-packages/fast/inner.py", f"OFFSET = {offset}\n" + TOTAL)
        os.utime(top, (offset, offset))

    install(0)
    monkeypatch.syspath_prepend(project.folder / "site-packages")
    sum_suite(project, "fast:total")
    check_that_only_mine_runs_again(project, lambda: install(5))


@pytest.mark.parametrize("edit", ["include/tune.h", "tune.h", "library"])
def test_what_a_source_file_was_built_from(project, edit):
    project.write("k.cpp", IN_CPP)
    project.write("include/tune.h", "#define TUNE 0")
    build_library(project, 0)
    flags = ["-Iinclude", "-L.", "-loffset", f"-Wl,-rpath,{project.folder}"]
    sum_suite(project, {"source": "k.cpp", "flags": flags})
    check_that_only_mine_runs_again(
        project,
        lambda: (
            build_library(project, 5)
            if edit == "library"
            else project.write(edit, "#define TUNE 5")
        ),
    )


def test_an_entry_that_names_another_function(project):
    project.write("k.py", "OFFSET = 0\ndef zero(x): return 0.0\n" + TOTAL)
    sum_suite(project)
    check_that_only_mine_runs_again(project, lambda: sum_suite(project, "k.py:zero"))


def test_what_an_operation_loaded(project):
    project.write("op.py", OPERATION)
    project.write("factor.py", "FACTOR = 2")
    project.write("k.py", "def f(x, out): out[...] = 2 * x")
    project.suite(op="op.py:Scale", params={"n": 9}, kernels=[{"name": "mine", "python": "k.py:f"}])
    check_that_only_mine_runs_again(project, lambda: project.write("factor.py", "FACTOR = 4"))


def plain_kernel(project, comment=""):
    project.write("k.py", f"OFFSET = 0  # {comment}\n" + TOTAL)


def test_a_checkout_may_move(project, tmp_path_factory):
    plain_kernel(project)
    sum_suite(project)
    run(project)
    project.folder = shutil.copytree(project.folder, tmp_path_factory.mktemp("other") / "place")
    assert run(project)[0] == set()


def test_rows_outside_the_filter_are_kept_and_marked_until_they_run(project):
    plain_kernel(project)
    sum_suite(project, sizes=(8, 9))
    run(project)
    plain_kernel(project, "edited")
    new, report = run(project, filter="n:8")
    marked = [row["name"] for row in report["benchmarks"] if row.get("out_of_date")]
    assert (new, len(report["benchmarks"])) == ({"mine"}, 6)
    assert (marked, report["context"]["incomplete"]) == (
        ["s/mine/n:9/data:uniform/threads:1"],
        True,
    )
    assert "Out of date: 1 case of mine" in project.bench("report", "out.json").stdout
    new, report = run(project)
    assert (new, len(report["benchmarks"]), len(report["loaded"])) == ({"mine"}, 6, 2)
    assert "incomplete" not in report["context"]


def test_an_interrupted_resume_keeps_the_rows_that_it_did_not_reach(project):
    plain_kernel(project)
    suite = sum_suite(project, sizes=(8, 9))
    run(project)
    stops = """
    import os, psutil, signal
    def total(x):
        if len(x) == 9:
            os.kill(psutil.Process().parent().ppid(), signal.SIGINT)
            signal.pause()
        return x.sum(dtype=float)
    """
    project.write("k.py", stops)
    assert project.bench("run", suite, "--resume", "out.json").returncode == 130
    rows = [row for row in project.report()["benchmarks"] if row["kernel"] == "mine"]
    assert {row["params"]["n"]: row.get("out_of_date") for row in rows} == {8: None, 9: True}


def test_speedups_follow_an_edited_baseline(project):
    plain_kernel(project)
    sum_suite(project, baseline="mine")
    run(project)
    plain_kernel(project, "edited")
    assert run(project, filter="mine")[0] == {"mine"}
    assert run(project)[0] == {"other", "cpu.tuned"}


@pytest.mark.parametrize(
    ("fault", "status"),
    [
        ("os.kill(os.getpid(), 9)", "crashed"),
        ("raise MemoryError", "error"),
        ("signal.pause()", "timeout"),
    ],
)
def test_a_failure_that_the_machine_may_have_caused_is_tried_again(project, fault, status):
    text = f"import os, signal\nOFFSET = 0\nif (here / 'busy').exists(): {fault}\n"
    project.write("k.py", HERE + text + TOTAL)
    sum_suite(project, timeout="3s")
    busy = project.write("busy", "")
    assert [failure["status"] for failure in run(project)[1]["failed"]] == [status]
    busy.unlink()
    new, report = run(project)
    assert (new, report["failed"]) == ({"mine"}, [])


def test_each_row_keeps_the_commit_that_it_was_measured_at(project):
    def git(*arguments):
        command = ["git", "-c", "user.name=t", "-c", "user.email=t@example.com", *arguments]
        return subprocess.check_output(command, cwd=project.folder, text=True).strip()

    def commit():
        git("add", "k.py")
        git("commit", "--allow-empty", "-m", "a commit")
        return git("rev-parse", "HEAD")

    plain_kernel(project)
    sum_suite(project)
    git("init")
    first = commit()
    run(project)
    commit()
    assert run(project)[1]["context"]["git_commit"] == first
    plain_kernel(project, "edited")
    third = commit()
    for _ in range(2):
        report = run(project)[1]
        commits = {row["kernel"]: row["git_commit"] for row in report["benchmarks"]}
        assert commits == {"mine": third, "other": first, "cpu.tuned": first}
        assert report["context"]["git_commit"] is None

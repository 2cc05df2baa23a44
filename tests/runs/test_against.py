"""`--against`. The planted differences are so large that no load could hide them."""

import os
import shlex
import subprocess
from pathlib import Path

import pytest
import yaml

import kernelmark

KERNEL = "import helper\ndef total(x): return helper.total(x)"
HELPER = "import time\ndef total(x):\n    time.sleep({})\n    return x.sum(dtype=float)"
QUICK, SLOW = HELPER.format(0), HELPER.format(0.02)
SOURCE = """
#include <kernelmark.h>
#include <unistd.h>
#include "delay.h"
const char* kernelmark_kernel(const km_call* call) {
  usleep(kDelay);
  *static_cast<double*>(call->out[0]) = *static_cast<const float*>(call->in[0]);
  return nullptr;
}
"""


def git(project, *arguments):
    identity = ["-c", "user.name=kernelmark", "-c", "user.email=kernelmark@example.invalid"]
    command = ["git", *identity, *arguments]
    return subprocess.run(command, cwd=project.folder, check=True, capture_output=True).stdout


def commit(project, kernels, files):
    for name, text in files.items():
        project.write(name, text)
    project.write(".gitignore", "cache\nbuilt.py\n")
    suite = project.suite(op="sum", params={"n": 1}, kernels=kernels)
    for step in (["init"], ["add", "."], ["commit", "-m", "Kernels"]):
        git(project, *step)
    return suite


def snapshot(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    left_out = ("cache", "reports")
    kept = (path for path in files if path.relative_to(folder).parts[0] not in left_out)
    return {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in kept}


def mine(name="mine", place="k.py"):
    return {"name": name, "python": f"{place}:total"}


def test_a_slower_helper_fails_the_gate_and_the_tree_is_untouched(project):
    suite = commit(project, [mine(), "cpu.numpy"], {"k.py": KERNEL, "helper.py": QUICK})
    project.write("helper.py", SLOW)
    git(project, "add", "helper.py")
    status = git(project, "status", "--porcelain")
    # Now git would like to refresh its index.
    project.write("k.py", KERNEL)
    before = snapshot(project.folder)
    done = project.bench("run", suite, "--against", "HEAD", "--fail-above", "5%")
    assert snapshot(project.folder) == before
    assert git(project, "status", "--porcelain") == status
    assert (done.returncode, "REGRESSION s/mine/" in done.stdout) == (1, True)
    (saved,) = (project.folder / "reports/runs").glob("*.json")
    (case,) = project.report(saved)["comparison"]["cases"]
    assert (case["verdict"], case["pairs"] >= 6, case["speedup_high"] < 0.5) == (
        "slower",
        True,
        True,
    )
    assert "REGRESSION" in project.bench("report", saved, "--markdown").stdout


def test_headers_packages_and_every_other_fate(project, monkeypatch):
    monkeypatch.syspath_prepend(project.folder / "src")
    flags = [f"-I{project.folder}/inc"]
    kernels = [
        {"name": "source", "source": "k.cpp", "flags": flags},
        mine("package", "pack.inner"),
        *(mine(name, f"{name}.py") for name in ("mended", "breaks", "fresh")),
        {"name": "installed", "python": "math:fsum"},
    ]
    files = {
        "k.cpp": SOURCE,
        "inc/delay.h": "constexpr int kDelay = 20000;",
        ".gitattributes": "inc export-ignore",
        "src/pack/__init__.py": "",
        "src/pack/inner.py": SLOW,
        "mended.py": "import os\ndef total(x): os.abort()",
        "breaks.py": QUICK,
    }
    suite = commit(project, kernels, files)
    project.write("inc/delay.h", "constexpr int kDelay = 0;")
    project.write("breaks.py", "def total(x): return -1")
    for name in ("src/pack/inner.py", "mended.py", "fresh.py"):
        project.write(name, QUICK)
    comparison = kernelmark.run(suite, against="HEAD", fail_above="5%")["comparison"]
    assert outcomes(comparison) == {
        **{"source": "faster", "package": "faster", "mended": "fixed"},
        **{"breaks": "failed", "fresh": "added", "installed": "skipped"},
    }
    assert not comparison["passed"]


def test_a_kernel_that_fails_only_in_a_later_worker_loses_its_row(project):
    flaky = """
    import pathlib
    marker = pathlib.Path(__file__).with_name("marker")
    was_loaded = marker.exists()
    marker.touch()
    def total(x): return x.sum() + was_loaded
    """
    suite = commit(project, [mine()], {"k.py": QUICK})
    project.write("k.py", flaky)
    report = kernelmark.run(suite, against="HEAD")
    assert (report["benchmarks"], report["failed"][0]["status"]) == ([], "wrong")
    assert report["comparison"]["cases"][0]["status"] == "failed"


@pytest.mark.parametrize(
    ("kernels", "options", "words"),
    [
        ([mine()], {"against": "nowhere"}, "no revision 'nowhere'"),
        ([mine()], {"against": "--output=x"}, "no revision"),
        (["cpu.numpy"], {"against": "HEAD"}, "these cases have none"),
        ([mine(place="built.py")], {"against": "HEAD"}, "git ignores"),
        ([mine()], {"against": "HEAD", "dry_run": True}, "dry run"),
        ([mine()], {"fail_above": "5%"}, "needs --against"),
    ],
)
def test_refusals(project, kernels, options, words):
    suite = commit(project, kernels, {"k.py": QUICK, "built.py": QUICK})
    with pytest.raises(kernelmark.UsageError, match=words):
        kernelmark.run(suite, **options)


def test_outside_a_repository(project, monkeypatch):
    monkeypatch.setenv("GIT_CEILING_DIRECTORIES", str(project.folder.parent))
    project.write("k.py", QUICK)
    with pytest.raises(kernelmark.UsageError, match="not a git repository"):
        kernelmark.run(project.suite(op="sum", params={"n": 1}, kernels=[mine()]), against="HEAD")


@pytest.mark.parametrize(
    ("edit", "code"), [(QUICK, 0), (HELPER.format(0.05), 1)], ids=["faster", "slower"]
)
def test_the_documented_gate(project, tmp_path_factory, edit, code):
    page = (Path(__file__).parents[2] / "docs/comparing.md").read_text()
    workflow = yaml.safe_load(page.split("```yaml")[1].split("```")[0])
    (step,) = (s for s in workflow["jobs"]["benchmarks"]["steps"] if s.get("name") == "Gate")
    commit(project, [mine()], {"k.py": HELPER.format(0.005)})
    git(project, "branch", "-M", "main")
    clone, scratch = tmp_path_factory.mktemp("clone"), tmp_path_factory.mktemp("scratch")
    git(project, "clone", ".", clone)
    (clone / "k.py").write_text(edit)
    variables = {
        "GITHUB_BASE_REF": "main",
        "GITHUB_STEP_SUMMARY": str(scratch / "summary"),
        "RUNNER_TEMP": str(scratch),
    }
    script = step["run"].replace("bench", shlex.join(project.command), 1)
    assert (
        subprocess.run(["bash", "-c", script], cwd=clone, env=os.environ | variables).returncode
        == code
    )
    assert ("gate FAILED" in (scratch / "summary").read_text()) == bool(code)
    assert (scratch / "report.html").exists()


@pytest.mark.gpu
def test_two_workers_share_a_gpu(project):
    text = "import cupy\ndef total(x): return [x.sum(dtype=float) for _ in range({})][-1]"
    suite = commit(project, [mine() | {"arrays": "cupy"}], {"k.py": text.format(1)})
    project.write("k.py", text.format(8))
    (case,) = kernelmark.run(suite, against="HEAD")["comparison"]["cases"]
    assert case["verdict"] == "slower"


def outcomes(comparison):
    return {c["name"].split("/")[1]: c["verdict"] or c["status"] for c in comparison["cases"]}


def test_renames_and_flags_are_followed_and_old_faults_are_not_blamed(project):
    source = SOURCE.replace('#include "delay.h"', "")
    flagged, bad = {"name": "flagged", "source": "k.cpp"}, mine("bad", "bad.py")
    files = {"k.py": QUICK, "k.cpp": source, "bad.py": "def total(x): return -1"}
    commit(project, [mine(), flagged | {"flags": "-DkDelay=0"}, bad], files)
    (project.folder / "k.py").unlink()
    project.write("moved.py", SLOW.replace("def total", "def renamed"))
    kernels = [
        {"name": "mine", "python": "moved.py:renamed"},
        flagged | {"flags": "-DkDelay=20000"},
        bad,
    ]
    suite = project.suite(op="sum", params={"n": 1}, kernels=kernels)
    comparison = kernelmark.run(suite, against="HEAD", fail_above="5%")["comparison"]
    assert outcomes(comparison) == {"mine": "slower", "flagged": "slower", "bad": "failed"}
    assert [case["fails_gate"] for case in comparison["cases"]] == [True, True, False]


def test_no_path_leads_the_old_side_to_a_new_header(project, tmp_path_factory, monkeypatch):
    (link := tmp_path_factory.mktemp("elsewhere") / "link").symlink_to(project.folder)
    monkeypatch.setenv("CPLUS_INCLUDE_PATH", f"{project.folder}/inc")
    kernels = [
        {"name": "linked", "source": "k.cpp", "flags": [f"-I{link}/inc"]},
        {"name": "around", "source": "k.cpp", "flags": [f"-I../{project.folder.name}/inc"]},
        {"name": "variable", "source": "k.cpp"},
        {"name": "absolute", "source": "absolute.cpp"},
    ]
    files = {
        "k.cpp": SOURCE,
        "absolute.cpp": SOURCE.replace("delay.h", f"{link}/inc/delay.h"),
        "inc/delay.h": "constexpr int kDelay = 0;",
    }
    suite = commit(project, kernels, files)
    project.write("inc/delay.h", "constexpr int kDelay = 20000;")
    comparison = kernelmark.run(suite, against="HEAD")["comparison"]
    slower = dict.fromkeys(("linked", "around", "variable"), "slower")
    assert outcomes(comparison) == slower | {"absolute": "skipped"}

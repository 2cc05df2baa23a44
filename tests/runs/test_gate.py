"""The gate never passes what it did not compare. No load could hide the planted differences."""

import json
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import kernelmark
from kernelmark.model.renames import pair_up
from repositories import commit_all, git, outcomes

SLEEPER = """
import time
def total(x, DELAY={}):
    if DELAY: time.sleep(DELAY / 1e3)
    return x.sum()"""
SOURCE = """
#include <unistd.h>
float first(const float* x) { if (DELAY) usleep(1000 * DELAY); return *x; }
"""
WITH_CTYPES = """
import ctypes
first = ctypes.CDLL({!r}).first
first.restype, first.argtypes = ctypes.c_float, [ctypes.c_void_p]
def total(x): return first(x.ctypes.data)
"""
STEADY = {"name": "steady", "python": "steady.py:total"}
# So wide that noise on identical code cannot reach it.
MARGIN = "300%"


def suite_of(project, *kernels, file="suites.yaml", name="s"):
    project.write("steady.py", SLEEPER.format(1))
    suites = {name: {"op": "sum", "params": {"n": 1}, "kernels": [*kernels]}}
    defaults = {"min_time": "2ms", "max_time": "5ms", "warmup": 0, "min_effect": "50%"}
    return project.write(file, json.dumps({"defaults": defaults, "suites": suites}))


def gate(suite):
    return kernelmark.run(suite, against="HEAD", fail_above=MARGIN)["comparison"]


def native(delay, name="k", source="k.c"):
    return {"name": name, "source": source, "call": "*out = first(x)", "flags": f"-DDELAY={delay}"}


@pytest.mark.parametrize("renamed", ["kernel", "source", "suite", "file"])
def test_a_rename_does_not_hide_new_flags(project, renamed):
    project.write("k.c", SOURCE)
    old = suite_of(project, native(0))
    commit_all(project)
    old.unlink()
    if renamed == "source":
        (project.folder / "k.c").rename(project.folder / "moved.c")
    name = "j" if renamed in ("kernel", "source") else "k"
    suite = suite_of(
        project,
        native(3, name, "moved.c" if renamed == "source" else "k.c"),
        file="other.yaml" if renamed == "file" else "suites.yaml",
        name="t" if renamed == "suite" else "s",
    )
    (case,) = gate(suite)["cases"]
    assert (case["fails_gate"], "old_name" in case) == (True, renamed != "file")


def test_a_slowdown_through_defines_is_found_against_a_revision_and_in_saved_reports(project):
    def variants(*delays):
        project.write("k.py", SLEEPER.format(0))
        return suite_of(
            project, {"name": "k", "python": "k.py:total", "defines": {"DELAY": delays}}
        )

    before = kernelmark.run(variants(0))
    commit_all(project)
    after = kernelmark.run(variants(3), against="HEAD", fail_above=MARGIN)
    for comparison in (after["comparison"], kernelmark.compare(before, after, fail_above=MARGIN)):
        (case,) = comparison["cases"]
        assert (case["fails_gate"], "DELAY:0" in case["old_name"]) == (True, True), case


def test_what_is_truly_new_or_removed_is_listed_and_passes(project):
    both = SLEEPER.format(0) + "\ndef slow(x): return total(x, 3)"
    project.write("k.py", both)
    suite_of(project, STEADY, {"name": "dropped", "python": "k.py:total"})
    commit_all(project)
    project.write("k.py", both + "\ndef fresh(x): return slow(x)")
    comparison = gate(suite_of(project, STEADY, {"name": "fresh", "python": "k.py:fresh"}))
    found = outcomes(comparison)
    assert (comparison["passed"], found["dropped"], found["fresh"]) == (True, "removed", "added")


def test_a_kernel_that_one_side_cannot_build_leaves_the_gate_undecided(project):
    project.write("k.c", "this does not compile")
    suite = suite_of(project, STEADY, native(0))
    commit_all(project)
    project.write("k.c", SOURCE)
    for variables in ({}, {"CC": "no-such-compiler"}):
        done = project.bench("run", suite, "--against=HEAD", f"--fail-above={MARGIN}", **variables)
        assert (done.returncode, "UNDECIDED s/k/" in done.stdout) == (3, True)


@pytest.mark.parametrize("place", ["ignored", "installed", "stripped"])
def test_both_sides_loading_one_build_of_the_project_is_no_comparison(
    project, tmp_path_factory, place
):
    folder = project.folder / "build" if place == "ignored" else tmp_path_factory.mktemp("lib")
    folder.mkdir(exist_ok=True)
    project.write("k.c", SOURCE)
    project.write("k.py", WITH_CTYPES.format(str(folder / "libk.so")))
    suite = suite_of(project, STEADY, {"name": "k", "python": "k.py:total"})
    commit_all(project)
    command = ["cc", "-shared", "-fPIC", "-DDELAY=1", "k.c", "-o", folder / "libk.so"]
    subprocess.run(command + ["-s"] * (place == "stripped"), cwd=project.folder, check=True)
    # While nothing that it could be made from has changed, it is rightly the same on both sides.
    project.write("k.py", WITH_CTYPES.format(str(folder / "libk.so")) + "# A comment")
    assert gate(suite)["passed"]
    project.write("k.c", SOURCE + "// An edit")
    comparison = gate(suite)
    assert (comparison["undecided"], outcomes(comparison)["k"]) == (True, "skipped")
    assert "libk.so, though k.c has changed" in comparison["cases"][1]["message"]


def test_someone_elses_library_is_rightly_the_same_on_both_sides(project):
    project.write("build/theirs.c", SOURCE)
    project.write("ours.c", "int unrelated(void) { return 0; }")
    project.write("k.py", WITH_CTYPES.format(str(project.folder / "build/libtheirs.so")))
    suite = suite_of(project, {"name": "k", "python": "k.py:total"})
    commit_all(project)
    command = ["cc", "-shared", "-fPIC", "-DDELAY=1", "theirs.c", "-o", "libtheirs.so"]
    subprocess.run(command, cwd=project.folder / "build", check=True)
    project.write("ours.c", "int unrelated(void) { return 1; }")
    assert gate(suite)["passed"]


def test_an_installed_copy_of_the_project_is_told_from_other_libraries(project, monkeypatch):
    project.write("src/mine.py", SLEEPER.format(0))
    project.write("k.py", "from mine import total")
    kernels = [{"name": "k", "python": "k.py:total"}, {"name": "peer", "python": "math:fsum"}]
    suite = suite_of(project, STEADY, *kernels)
    commit_all(project)
    for name in ("src/mine.py", "build/site-packages/mine.py"):
        project.write(name, SLEEPER.format(3))
    monkeypatch.syspath_prepend(project.folder / "build/site-packages")
    assert [case["undecided"] for case in gate(suite)["cases"]] == [False, True, False]


def test_losing_accuracy_fails_the_gate(project):
    project.write("r.py", "def scale(x): return x * 1.1")
    project.write("k.py", "def scale(x): return x * 1.1")
    kernels = [{"name": "k", "python": "k.py:scale"}]
    suite = project.suite(reference="r.py:scale", inputs={"x": "fp32[999]"}, kernels=kernels)
    commit_all(project)
    project.write("k.py", "def scale(x): return (x.view('u4') & ~255 % 2**32).view('f4') * 1.1")
    report = kernelmark.run(suite, filter="/k/", against="HEAD", fail_above="100000%")
    (case,) = report["comparison"]["cases"]
    assert (case["fails_gate"], case["message"]) == (True, "was accurate, and is now inaccurate")


def test_it_works_in_a_hook_of_a_linked_worktree(project, tmp_path_factory):
    project.write("bench/k.py", SLEEPER.format(0))
    suite_of(project, {"name": "k", "python": "k.py:total"}, file="bench/s.yaml")
    commit_all(project)
    command = [*project.command, "run", "bench/s.yaml", "--against=HEAD", f"--fail-above={MARGIN}"]
    project.write(".git/hooks/pre-commit", f"#!/bin/sh\n{shlex.join(command)}").chmod(0o755)
    git(project, "worktree", "add", tree := tmp_path_factory.mktemp("linked"))
    (tree / "bench/k.py").write_text(SLEEPER.format(3))
    with pytest.raises(subprocess.CalledProcessError) as refusal:
        git(project, "-C", tree, "commit", "-am", "Slower")
    assert b"REGRESSION" in refusal.value.stderr


def test_a_submodule_that_lacks_the_old_commit_costs_only_the_kernels_that_need_it(
    project, tmp_path_factory
):
    library = type(project)(tmp_path_factory.mktemp("library"))
    library.write("k.c", SOURCE)
    commit_all(library)
    commit_all(project)
    git(project, "submodule", "add", "--depth=1", library.folder.as_uri(), "library")
    suite = suite_of(project, STEADY, native(0, source="library/k.c"))
    git(project, "add", ".")
    git(project, "update-index", "--cacheinfo", f"160000,{'1' * 40},library")
    git(project, "commit", "-m", "At a commit that was never fetched")
    comparison = gate(suite)
    assert [case["undecided"] for case in comparison["cases"]] == [False, True]
    assert "the submodule library" in comparison["notes"][0]


@pytest.mark.skipif(not shutil.which("git-lfs"), reason="needs git-lfs")
def test_lfs_files_come_from_the_local_store(project):
    commit_all(project)
    git(project, "lfs", "install", "--local")
    git(project, "lfs", "track", "*.bin")
    project.write("delay.bin", "3")
    project.write("unfetched.bin", "never downloaded")
    reader = "int(open(__file__.replace('k.py', 'delay.bin')).read())"
    project.write("k.py", SLEEPER.format(reader))
    suite = suite_of(project, {"name": "k", "python": "k.py:total"})
    commit_all(project)
    assert "dirty" not in kernelmark.run(suite, dry_run=True)["context"]["git_commit"]
    (project.folder / "unfetched.bin").unlink()
    stored = (path for path in (project.folder / ".git/lfs/objects").rglob("*") if path.is_file())
    next(path for path in stored if b"never" in path.read_bytes()).unlink()
    project.write("delay.bin", "0")
    comparison = gate(suite)
    assert (outcomes(comparison), "unfetched.bin" in comparison["notes"][0]) == ({"k": "faster"}, 1)


def test_the_documented_bisection(project):
    page = (Path(__file__).parents[2] / "docs/real-projects.md").read_text()
    script = next(block for block in page.split("```") if "git bisect start" in block)
    suite_of(project, {"name": "k", "python": "k.py:total"})
    commits = []
    for delay in (0, 0, 3, 3):
        project.write("k.py", SLEEPER.format(delay))
        commits.append(commit_all(project))
    git(project, "tag", "v1.0", commits[0])
    script = script.removeprefix("sh").replace("bench", shlex.join(project.command), 1)
    command = ["bash", "-c", script.replace("10%", MARGIN)]
    done = subprocess.run(command, cwd=project.folder, capture_output=True, text=True)
    assert f"{commits[2]} is the first bad commit" in done.stdout


@given(*[st.dictionaries(st.sampled_from("abcdef"), st.none() | st.integers(0, 2))] * 2)
def test_renames_pair_each_name_once_and_leave_no_likeness_unused(earlier, later):
    pairs = pair_up(earlier, later, [lambda item: item])
    assert len(set(pairs.values())) == len(pairs)
    assert all(new == old or later[new] == earlier[old] for new, old in pairs.items())
    left = {later[name] for name in later.keys() - pairs.keys()}
    assert left & {earlier[name] for name in earlier.keys() - set(pairs.values())} <= {None}

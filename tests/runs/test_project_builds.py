"""`build:`. The planted differences are so large that no load could hide them."""

import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest

import kernelmark
from google_programs import needs_library
from repositories import commit_all, git, outcomes

LIBRARY = "#include <unistd.h>\nfloat first(const float* x) {{ usleep({}); return *x; }}\n"
WITH_CTYPES = """
import ctypes, pathlib
first = ctypes.CDLL({}).first
first.restype, first.argtypes = ctypes.c_float, [ctypes.c_void_p]
def total(x): return first(x.ctypes.data)
"""
BUILD = "mkdir -p build && cc -shared -fPIC first.c -o build/libfirst.so"
QUICK = {"min_time": "2ms", "max_time": "5ms", "warmup": 0}


def write_suite(project, kernels, build=None):
    suites = {"s": {"op": "sum", "params": {"n": 1}, "kernels": kernels}}
    document = {"defaults": QUICK, "suites": suites} | ({"build": build} if build else {})
    return project.write("suites.yaml", json.dumps(document))


def opener(project, name, path):
    project.write(f"{name}.py", WITH_CTYPES.format(path))
    return {"name": name, "python": f"{name}.py:total"}


def test_each_side_loads_its_own_products_however_it_finds_them(project, monkeypatch):
    monkeypatch.chdir(project.folder)
    monkeypatch.setenv("LD_LIBRARY_PATH", str(project.folder / "build"))
    monkeypatch.syspath_prepend(project.folder / "build")
    project.write("first.c", LIBRARY.format(0))
    project.write("first.h", 'extern "C" float first(const float* x);')
    project.write("imported.py", "from generated import total")
    project.write(
        "template.txt", WITH_CTYPES.format("__file__.replace('generated.py', 'libfirst.so')")
    )
    kernels = [
        {
            "name": "linked",
            "source": "first.h",
            "flags": "-Lbuild -lfirst",
            "call": "*out = first(x)",
        },
        {"name": "imported", "python": "imported.py:total"},
        opener(project, "relative", "'build/libfirst.so'"),
        opener(project, "absolute", repr(f"{project.folder}/build/libfirst.so")),
        opener(project, "searched", "'libfirst.so'"),
    ]
    suite = write_suite(project, kernels, [BUILD, "cp template.txt build/generated.py"])
    commit_all(project)
    project.write("first.c", LIBRARY.format(3000))
    comparison = kernelmark.run(suite, against="HEAD")["comparison"]
    assert outcomes(comparison) == {kernel["name"]: "slower" for kernel in kernels}


def logged_project(project, build="true"):
    project.write("k.py", "def total(x): return x.sum()")
    log = project.folder / "builds.log"
    suite = write_suite(project, [{"name": "k", "python": "k.py:total"}], f"pwd >> {log}; {build}")
    commit_all(project)
    return suite, lambda: sum(line != str(project.folder) for line in log.read_text().splitlines())


def test_a_revisions_build_is_kept_until_something_that_it_may_read_changes(project, monkeypatch):
    project.write("Makefile", "all:\n\techo $(LEVEL)")
    suite, builds = logged_project(project, "git describe --always")
    for variables, count in (
        ({}, 1),
        ({"UNNAMED": "1"}, 1),
        ({"LEVEL": "2"}, 2),
        ({"CFLAGS": "-g"}, 3),
    ):
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        kernelmark.run(suite, against="HEAD")
        assert builds() == count


def test_kept_builds_stay_within_their_size(project, monkeypatch):
    monkeypatch.setenv("KERNELMARK_BUILDS_SIZE", "3M")
    suite, builds = logged_project(project, "mkdir -p build; head -c 2000000 /dev/zero > build/big")
    commit_all(project)
    for revision, count in (("HEAD~", 1), ("HEAD", 2), ("HEAD", 2)):
        kernelmark.run(suite, against=revision)
        assert (builds(), len(list(project.folder.glob("cache/revisions/*/tree")))) == (count, 1)


def test_a_failed_build_shows_its_own_message_and_is_not_kept(project):
    project.write("verdict", "false")
    suite, builds = logged_project(project, "echo 'error: the cause'; seq 100; bash verdict")
    done = project.bench("run", suite)
    assert (done.returncode, "error: the cause" in done.stderr.split("failed")[1]) == (2, True)
    project.write("verdict", "true")
    for count in (1, 2):
        done = project.bench("run", suite, "--against", "HEAD", "--fail-above", "5%")
        assert (done.returncode, "the build of HEAD failed" in done.stderr) == (2, True)
        assert builds() == count


def test_the_working_tree_is_what_stays_installed(project, tmp_path_factory):
    project.write("version", "old")
    target = tmp_path_factory.mktemp("prefix") / "version"
    suite, _ = logged_project(project, f"install version {target}")
    project.write("version", "new")
    kernelmark.run(suite, against="HEAD")
    assert target.read_text() == "new"


@needs_library
def test_the_cmake_example(project, monkeypatch):
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}:{os.environ['PATH']}")
    example = Path(__file__).parents[2] / "examples/cmake"
    shutil.copytree(example, project.folder, dirs_exist_ok=True, ignore=lambda *_: ["build"])
    commit_all(project)
    source = project.folder / "src/smooth.cpp"
    slow = "for (volatile int again = 0; again < 30; again = again + 1) for (int64_t i"
    source.write_text(source.read_text().replace("for (int64_t i", slow))
    done = project.bench(
        *("run", "suite.yaml", "--against=HEAD", "--fail-above=5%", "--json=out.json"),
        *("--min-time=5ms", "--filter=-/reference/"),
    )
    assert (done.returncode, "Building HEAD" in done.stderr) == (1, True), done.stderr
    assert [case["verdict"] for case in project.report()["comparison"]["cases"]] == ["slower"] * 3
    assert git(project, "status", "--porcelain") == b" M src/smooth.cpp\n"

    # As if it had once been configured by hand.
    cache = project.folder / "build/CMakeCache.txt"
    cache.write_text(cache.read_text().replace("CXX_FLAGS:STRING=", "CXX_FLAGS:STRING=-DBY_HAND"))
    report = kernelmark.run(project.folder / "suite.yaml", filter="n:1000$", against="HEAD")
    assert "remembers CMAKE_CXX_FLAGS=-DBY_HAND" in report["comparison"]["notes"][0]


MAKEFILE = """
DELAY = {}
-include local.mk
build/libfirst.so: first.c
\tmkdir -p build && cc -shared -fPIC -DDELAY=$(DELAY) first.c -o $@
"""
CMAKE = """
cmake_minimum_required(VERSION 3.16)
project(first C)
set(DELAY {} CACHE STRING "")
add_library(first SHARED first.c)
target_compile_definitions(first PRIVATE DELAY=${{DELAY}})
"""


@pytest.mark.parametrize("change", ["flags", "header", "by hand", "local file", "cmake default"])
def test_a_stale_or_local_build_of_the_working_tree_hides_nothing(project, monkeypatch, change):
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}:{os.environ['PATH']}")
    is_cmake = change == "cmake default"
    file, text = ("CMakeLists.txt", CMAKE) if is_cmake else ("Makefile", MAKEFILE)
    project.write(".gitignore", "local.mk")
    project.write("first.c", '#include "more.h"\n' + LIBRARY.format("DELAY + MORE"))
    project.write("more.h", "#define MORE 0")
    project.write(file, text.format(0))
    kernels = [opener(project, "k", repr(f"{project.folder}/build/libfirst.so"))]
    suite = write_suite(
        project, kernels, "cmake -B build; cmake --build build" if is_cmake else "make"
    )
    commit_all(project)

    def compared():
        comparison = kernelmark.run(suite, against="HEAD")["comparison"]
        is_fresh_copy = any("fresh copy" in note for note in comparison["notes"])
        return comparison["cases"][0]["speedup"] < 0.2, is_fresh_copy

    # What it has seen being built, it trusts.
    assert [compared(), compared()] == [(False, False)] * 2
    if change == "header":
        project.write("more.h", "#define MORE 5000")
    elif change == "by hand":
        subprocess.run(["make", "-B", "DELAY=5000"], cwd=project.folder, check=True)
    elif change == "local file":
        project.write("local.mk", "DELAY = 5000")
        (project.folder / "first.c").touch()
    else:
        project.write(file, text.format(5000))
    time.sleep(0.02)  # For the clock that files' times come from.
    assert compared() == (change not in ("by hand", "local file"), True)


def test_a_fresh_copy_is_built_again_after_an_edit_to_a_tracked_json_file(project):
    project.write(".gitignore", "local.mk")
    project.write("local.mk", "")
    project.write("presets.json", "1")
    suite, builds = logged_project(project, ": local.mk presets.json")
    for name, count in (("presets.json", 2), ("presets.json", 3), ("report.json", 3)):
        project.write(name, str(count))
        kernelmark.run(suite, against="HEAD")
        assert builds() == count


def test_a_build_that_writes_outside_its_tree_is_refused(project, tmp_path_factory):
    shared = tmp_path_factory.mktemp("objects") / "k.o"
    suite, _ = logged_project(project, f"set -x; touch {shared}")
    with pytest.raises(kernelmark.UsageError, match="which the working tree's build uses"):
        kernelmark.run(suite, against="HEAD")
    assert shared.stat().st_mtime == 0

"""A kernel's status, error and time are the same whatever else the suite holds."""

import subprocess

import pytest

import kernelmark

HONEST = "def total(x): return x.sum(dtype=float)"


def run(project, files, order=1, extra=(), op="sum", function="total", **keys):
    """Each file is a kernel. Gives the status of each, and the report."""
    for name, text in files.items():
        project.write(name, text)
    names = [name for name in files if name.endswith("kernel.py")][::order]
    kernels = [{"name": n.split("/")[0], "python": f"{n}:{function}"} for n in names]
    keys = {"params": {"n": 999}} | keys
    report = kernelmark.run(project.suite(op=op, kernels=[*kernels, *extra], **keys))
    statuses = {row["kernel"]: "passed" for row in report["benchmarks"]}
    return statuses | {failure["kernel"]: failure["status"] for failure in report["failed"]}, report


@pytest.mark.parametrize("order", [1, -1])
def test_modules_of_one_name_stay_apart(project, order):
    kernel = "from impl import total"
    files = {"a/kernel.py": kernel, "a/impl.py": HONEST}
    files |= {"b/kernel.py": kernel, "b/impl.py": "def total(x): return 0.0"}
    assert run(project, files, order)[0] == {"a": "passed", "b": "wrong"}


def build_library(project, name, body, *flags):
    source = project.write(f"{name}.c", body)
    command = ["cc", "-shared", "-fPIC", *flags, source, "-o", source.with_suffix(".so")]
    subprocess.run(command, check=True)


@pytest.mark.parametrize("order", [1, -1])
def test_shared_libraries_of_one_name_stay_apart(project, order):
    kernel = """
    import ctypes, pathlib
    library = ctypes.CDLL(pathlib.Path(__file__).with_name("outer.so"))
    def total(x): return x.sum(dtype=float) + library.outer()
    """
    for name, offset in (("a", 0), ("b", 1)):
        folder = project.folder / name
        build_library(project, f"{name}/libinner", f"int inner(void) {{ return {offset}; }}")
        linking = ["-Wl,--no-as-needed", f"-L{folder}", "-linner", f"-Wl,-rpath,{folder}"]
        outer = "int inner(void); int outer(void) { return inner(); }"
        build_library(project, f"{name}/outer", outer, *linking)
    statuses, _ = run(project, {"a/kernel.py": kernel, "b/kernel.py": kernel}, order)
    assert statuses == {"a": "passed", "b": "wrong"}


MEDDLES = """
import ctypes, ctypes.util, os, time
import numpy as np
ctypes.CDLL(ctypes.util.find_library("m")).fesetround(0xC00)
os.environ["MEDDLED"] = "yes"
os.chdir("/")
time.perf_counter = time.monotonic = time.time = lambda: 0.0
np.abs = np.maximum = np.frexp = None
np.seterr(all="raise")
def total(x):
    time.sleep(0.002)
    return x.sum(dtype=float)
"""
NOTICES = """
import ctypes, ctypes.util, os, time
import numpy as np
rounding = ctypes.CDLL(ctypes.util.find_library("m")).fegetround
def total(x):
    assert (rounding(), "MEDDLED" in os.environ, os.getcwd()) == (0, False, %r)
    assert time.time() and np.abs and np.geterr()["under"] == "ignore"
    return x.sum(dtype=float)
"""


@pytest.mark.parametrize("order", [1, -1])
def test_what_one_kernel_changes_in_its_process_reaches_no_other(project, monkeypatch, order):
    monkeypatch.chdir(project.folder)
    files = {"a/kernel.py": MEDDLES, "b/kernel.py": NOTICES % str(project.folder)}
    statuses, report = run(project, files, order, extra=["cpu.exact"])
    assert statuses == dict.fromkeys(("a", "b", "cpu.exact"), "passed")
    assert next(row for row in report["benchmarks"] if row["kernel"] == "a")["real_time"] >= 2e6


def test_a_leftover_thread_is_paused_during_the_others_turns(project):
    spins = """
    import os, pathlib, threading
    pathlib.Path(__file__).parents[1].joinpath("pid").write_text(str(os.getpid()))
    def spin():
        while True: pass
    threading.Thread(target=spin, daemon=True).start()
    """
    watches = """
    import pathlib, psutil, time
    def total(x):
        other = psutil.Process(int(pathlib.Path(__file__).parents[1].joinpath("pid").read_text()))
        # The signal has been sent. Were it not, this would wait for the timeout.
        while other.status() != psutil.STATUS_STOPPED:
            time.sleep(0.001)
        return x.sum(dtype=float)
    """
    files = {"a/kernel.py": spins + HONEST, "b/kernel.py": watches}
    assert run(project, files, timeout="20s")[0] == {"a": "passed", "b": "passed"}


def test_each_kernel_has_its_own_folder_for_extensions_that_torch_builds_by_name(project):
    kernel = """
    import os, pathlib
    pathlib.Path(__file__).with_name("seen").write_text(os.environ["TORCH_EXTENSIONS_DIR"])
    """
    run(project, dict.fromkeys(("a/kernel.py", "b/kernel.py"), kernel + HONEST))
    assert len({(project.folder / name / "seen").read_text() for name in "ab"}) == 2


def test_the_judge_runs_no_kernel_and_the_supervisor_no_users_code(project):
    text = """
    import os, pathlib
    from kernelmark import ArrayOperation, Tensor
    def note(role):
        pathlib.Path(__file__).with_name(f"{role}-{os.getpid()}").touch()
    note("import")
    class Copy(ArrayOperation):
        n: int
        def inputs(self): return [Tensor("float32", self.n)]
        outputs = inputs
        def exact(self, xp, x): note("reference"); return x
        def bound(self, xp, exact, x): return 0
    def copy(x, out): note("kernel"); out[...] = x
    """
    assert run(project, {"a/kernel.py": text}, op="a/kernel.py:Copy", function="copy")[0] == {
        "a": "passed"
    }
    pids = {
        role: {int(path.name.split("-")[1]) for path in project.folder.glob(f"a/{role}-*")}
        for role in ("import", "reference", "kernel")
    }
    assert pids["import"] == pids["reference"] ^ pids["kernel"]


SAVES = """
import pathlib, subprocess
here = pathlib.Path(__file__).parent
%s
def total(x):
    if len(x) == 1 and (here / "next").exists():
        subprocess.run(["mv", here / "next", here / %r])
    return x.sum(dtype=float) + OFFSET
"""


@pytest.mark.parametrize("saved", ["kernel.py", "helper.py"])
def test_python_that_is_saved_during_a_run_is_not_used(project, saved):
    kernel = SAVES % ("from helper import OFFSET", saved)
    files = {"a/kernel.py": kernel, "a/helper.py": "OFFSET = 0", "a/next": "raise SystemExit"}
    _, report = run(project, files, params={"n": [1, 2]})
    assert (len(report["benchmarks"]), report["failed"]) == (2, [])
    assert (project.folder / "a" / saved).read_text() == "raise SystemExit"


@pytest.mark.parametrize(
    ("saved", "loading"),
    [
        ("offset.txt", "OFFSET = float((here / 'offset.txt').read_text())"),
        ("offset.so", "import ctypes; OFFSET = ctypes.CDLL(here / 'offset.so').offset()"),
    ],
)
def test_a_data_file_or_a_library_that_changes_fails_the_later_cases(project, saved, loading):
    project.write("a/offset.txt", "0")
    project.write("a/other.txt", "0.0")
    for name, flag in (("offset", "-O0"), ("other", "-O2")):
        build_library(project, f"a/{name}", "int offset(void) { return 0; }", flag)
    (project.folder / "a" / saved.replace("offset", "other")).rename(project.folder / "a/next")
    _, report = run(project, {"a/kernel.py": SAVES % (loading, saved)}, params={"n": [1, 2]})
    assert [row["params"]["n"] for row in report["benchmarks"]] == [1]
    assert f"{saved} changed during the run" in report["failed"][0]["message"]


DAMAGES_ONCE = """
import itertools, pathlib
calls, marker = itertools.count(), pathlib.Path(__file__).with_name("marker")
def total(x):
    result = x.sum(dtype=float)
    if next(calls) == 2 and not marker.exists():
        marker.touch()
        x[0] += 1
    return result
"""


@pytest.mark.parametrize("order", [1, -1])
def test_damage_that_happens_once_is_blamed_on_its_own_kernel(project, order):
    files = {"a/kernel.py": DAMAGES_ONCE, "b/kernel.py": HONEST}
    statuses, _ = run(project, files, order, extra=["cpu.tuned"])
    assert statuses == {"a": "wrong", "b": "passed", "cpu.tuned": "passed"}


def test_damage_that_cannot_be_traced_is_still_reported(project):
    files = {"a/kernel.py": DAMAGES_ONCE, "b/kernel.py": HONEST}
    statuses, report = run(project, files, extra=["cpu.tuned"], cache="cold")
    assert statuses == {"a": "error", "b": "error", "cpu.tuned": "passed"}
    assert "one of a, b changed its input" in report["failed"][0]["message"]


@pytest.mark.gpu
@pytest.mark.parametrize("order", [1, -1])
def test_one_kernels_tf32_does_not_speed_up_its_baseline(project, order):
    pytest.importorskip("torch")
    operation = """
    from kernelmark import ArrayOperation, Tensor
    class Product(ArrayOperation):
        n: int
        def inputs(self): return [Tensor("float32", (self.n, self.n))] * 2
        def outputs(self): return self.inputs()[:1]
        def exact(self, xp, a, b): return a @ b
        def bound(self, xp, exact, a, b): return 0.5
    """
    product = "import torch\ndef product(a, b, out): torch.mm(a, b, out=out)\n"
    project.write("product.py", operation)
    project.write("float32.py", product)
    project.write("tf32.py", product + "torch.backends.cuda.matmul.allow_tf32 = True")
    kernels = [
        {"name": name, "python": f"{name}.py:product", "arrays": "torch.cuda"}
        for name in ("float32", "tf32")[::order]
    ]
    suite = project.suite(op="product.py:Product", params={"n": 2048}, kernels=kernels)
    rows = {row["kernel"]: row for row in kernelmark.run(suite)["benchmarks"]}
    assert rows["float32"]["relative_error"] < 1e-5 < rows["tf32"]["relative_error"]
    assert (rows["float32"]["inaccurate"], rows["tf32"]["inaccurate"]) == (False, True)

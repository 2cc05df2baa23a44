"""Planted faults: each gets its status, and costs no other case."""

import pytest

import kernelmark
from processes import has_ended

KERNELS = """
import ctypes, itertools, os, pathlib, signal, subprocess, sys, time
import numpy as np

calls = itertools.count(1)

def total(x):
    return x.sum(dtype=np.float64)

def relu(x, out):
    np.maximum(x, 0, out=out)

def poke(array, index):
    ctypes.c_float.from_address(array.ctypes.data + 4 * index).value = 1

def dropped_tail(x): return total(x[: len(x) // 8 * 8])
def dropped_element(x): return total(x[:-1])
def lane_twice(x): return total(x) + total(x[0:-3:8]) - total(x[1:-3:8])
def nan_sum(x): return float("nan")
def forgot_to_return(x): total(x)
def late_sum(x): return total(x) + (next(calls) > 5)

def past_the_end(x, out): relu(x, out); poke(out, len(out))
def far_past_the_end(x, out): relu(x, out); poke(out, len(out) + 5000)
def before_the_start(x, out): relu(x, out); poke(out, -1)
def unwritten(x, out): pass
def last_unwritten(x, out): relu(x[:-1], out[:-1])
def zeros_unwritten(x, out): np.copyto(out, x, where=x > 0)
def nan_element(x, out): relu(x, out); out[7] = np.nan
def one_ulp_off(x, out): relu(x, out); out.view(np.int32)[out.argmax()] += 1
def changes_input(x, out): relu(x, out); relu(x, x)
def late_element(x, out): relu(x, out); out[5] += next(calls) > 5

def changes_input_once(x, out):
    relu(x, out)
    if next(calls) == 4:
        x[0] += 1

def segfault(x, out): ctypes.string_at(0)
def late_segfault(x, out): relu(x, out) if next(calls) < 4 else ctypes.string_at(0)
def aborts(x, out): os.abort()
def exits_hard(x, out): os._exit(0)
def exits(x, out): sys.exit(3)
def raises(x, out): raise KeyError("from my kernel")

def hangs(x, out):
    child = subprocess.Popen(["sleep", "100"])
    pathlib.Path(__file__).with_name("pids").write_text(f"{os.getpid()} {child.pid}")
    ctypes.PyDLL(None).sleep(100)
"""


def run_between_neighbours(project, op, function, **keys):
    project.write("planted.py", KERNELS)
    kernels = ["cpu.tuned", {"name": "planted", "python": f"planted.py:{function}"}, "cpu.numpy"]
    params = {"n": 100_003} | ({"data": "ones"} if op == "sum" else {})
    suite = project.suite(op=op, params=params, kernels=kernels, baseline="cpu.numpy", **keys)
    report = kernelmark.run(suite)
    assert [row["kernel"] for row in report["benchmarks"]] == ["cpu.tuned", "cpu.numpy"]
    assert all(row["speedup"] for row in report["benchmarks"])
    (failure,) = report["failed"]
    assert failure["kernel"] == "planted"
    return failure


@pytest.mark.parametrize(
    ("op", "function", "status", "words"),
    [
        ("sum", "dropped_tail", "wrong", "small integers"),
        ("sum", "dropped_element", "wrong", "small integers"),
        ("sum", "lane_twice", "wrong", "small integers"),
        ("sum", "late_sum", "wrong", "small integers"),
        ("sum", "nan_sum", "wrong", "actual nan"),
        ("sum", "forgot_to_return", "error", "must return a number"),
        ("relu", "past_the_end", "wrong", "past the end"),
        ("relu", "far_past_the_end", "wrong", "past the end"),
        ("relu", "before_the_start", "wrong", "before the start"),
        ("relu", "unwritten", "wrong", "never wrote"),
        ("relu", "last_unwritten", "wrong", "index 100002"),
        ("relu", "zeros_unwritten", "wrong", "expected 0, actual nan"),
        ("relu", "nan_element", "wrong", "index 7"),
        ("relu", "one_ulp_off", "wrong", "first bad index"),
        ("relu", "late_element", "wrong", "index 5"),
        ("relu", "changes_input", "wrong", "changed its input"),
        ("relu", "changes_input_once", "wrong", "changed its input while it was being timed"),
        ("relu", "segfault", "crashed", "signal 11"),
        ("relu", "late_segfault", "crashed", "signal 11"),
        ("relu", "aborts", "crashed", "signal 6"),
        ("relu", "exits_hard", "crashed", "code 0"),
        ("relu", "exits", "error", "SystemExit: 3"),
        ("relu", "raises", "error", "in raises"),
        ("relu", "misspelt", "error", "misspelt"),
    ],
)
def test_fault(project, op, function, status, words):
    failure = run_between_neighbours(project, op, function)
    assert failure["status"] == status
    assert words in failure["message"]
    assert "kernelmark/" not in failure["message"]


def test_an_overrun_is_seen_among_rotating_buffers(project):
    assert (
        run_between_neighbours(project, "relu", "past_the_end", cache="cold")["status"] == "wrong"
    )


def test_a_hang_times_out_and_leaves_no_process(project):
    assert run_between_neighbours(project, "relu", "hangs", timeout="1s")["status"] == "timeout"
    for pid in map(int, (project.folder / "pids").read_text().split()):
        assert has_ended(pid)


def test_inaccuracy_is_shown_and_fails_only_a_tolerance(project):
    keys = {"op": "sum", "params": {"n": "2^25", "data": "ones"}, "kernels": "cpu.accumulate_f32"}
    (row,) = kernelmark.run(project.suite(**keys), dry_run=True)["benchmarks"]
    assert (row["relative_error"], row["inaccurate"]) == (0.5, True)
    (failure,) = kernelmark.run(project.suite(**keys, tolerance="1e-3"), dry_run=True)["failed"]
    assert failure["status"] == "wrong"

"""Users' source files, operations and bare functions."""

import ctypes
import shutil
from pathlib import Path

import pytest

import kernelmark
from kernelmark.build.compiler import Compiler
from kernelmark.model.kernel import UserSource

SUM = """
#include <kernelmark.h>
#include <cstdio>
#include <cstdlib>
#include <stdexcept>
#include "extra part.h"
const char* kernelmark_kernel(const km_call* call) {
  double total = EXTRA;
  for (int64_t i = 0; i < call->ints[0]; ++i) total += static_cast<const float*>(call->in[0])[i];
  *static_cast<double*>(call->out[0]) = total;
  %s;
  return nullptr;
}
"""


def run_source(project, statement="", extra="0", **entry):
    project.write("my kernels/sum.cpp", SUM % statement)
    project.write("my kernels/extra part.h", f"#define EXTRA {extra}")
    kernels = [{"name": "mine", "source": "my kernels/sum.cpp", **entry}, "cpu.tuned"]
    report = kernelmark.run(project.suite(op="sum", params={"n": 99}, kernels=kernels))
    assert report["benchmarks"][-1]["kernel"] == "cpu.tuned"
    return report


def test_the_cache_follows_includes_flags_and_the_compiler(project, monkeypatch):
    def builds():
        return {path: path.stat().st_mtime_ns for path in project.folder.glob("cache/*.so")}

    assert not run_source(project)["failed"]
    first = builds()
    assert not run_source(project)["failed"]
    assert builds() == first
    assert run_source(project, extra="1")["failed"][0]["status"] == "wrong"
    assert not run_source(project, flags="-O1 -g")["failed"]
    monkeypatch.setenv("CXX", "g++")
    assert not run_source(project)["failed"]
    assert len(builds()) == 4


def test_defines_are_axes(project):
    report = run_source(project, extra="(A * B)", defines={"A": [0, 1], "B": [0, 2]})
    assert [row["params"] for row in report["benchmarks"][:-1]] == [
        {"n": 99, "data": "uniform", "A": a, "B": b} for a, b in ((0, 0), (0, 2), (1, 0))
    ]
    assert [f["name"] for f in report["failed"]] == ["s/mine/n:99/data:uniform/A:1/B:2/threads:1"]


@pytest.mark.parametrize(
    ("statement", "status", "words"),
    [
        ("oops", "error", "sum.cpp:10"),
        ('return "not today"', "error", "not today"),
        ('throw std::runtime_error("thrown")', "error", "thrown"),
        ("std::exit(0)", "crashed", "exited"),
        ("static int calls; if (++calls == 500) std::abort()", "crashed", "signal 6"),
    ],
)
def test_a_native_fault_costs_that_kernel_alone(project, statement, status, words):
    (failure,) = run_source(project, statement)["failed"]
    assert (failure["kernel"], failure["status"]) == ("mine", status)
    assert words in failure["message"]


def test_a_missing_compiler_is_a_skip(project, monkeypatch):
    monkeypatch.setenv("CXX", "no-such-compiler")
    assert "set CXX" in run_source(project)["skipped"][0]["message"]


def test_fast_math_in_one_library_leaves_the_others_their_subnormals(project):
    project.write(
        "k.cpp",
        "#include <kernelmark.h>\nconst char* kernelmark_kernel(const km_call*) { return 0; }",
    )
    project.write("k.py", "tiny = 1e-320\ndef f():\n    assert tiny * 2 > 0")
    kernels = [
        {"name": "a", "source": "k.cpp", "flags": ["-ffast-math"]},
        {"name": "b", "python": "k.py:f"},
    ]
    assert not kernelmark.run(project.suite(kernels=kernels))["failed"]


def test_a_bare_function_that_prints_is_unverified_and_harms_no_output(project):
    project.write("k.py", "def f():\n    print('chatter', end='')")
    suite = project.suite(kernels=[{"name": "k", "python": "k.py:f"}])
    done = project.bench("run", suite, "--json", "out.json")
    assert ("chatter" in done.stderr, "chatter" in done.stdout) == (True, False)
    assert "unverified" in done.stdout
    (row,) = project.report()["benchmarks"]
    assert (row["relative_error"], row["limit_fraction"]) == (None, None)
    assert "Python" in row["label"]


TIMED = """
import random, time
def sleeps():
    time.sleep(0.01)
def jittery():
    time.sleep(random.choice((1, 2, 4, 8)) / 1000)
"""


def run_timed(project, function, **keys):
    project.write("k.py", TIMED)
    text = f"suites: {{s: {keys | {'kernels': [{'name': 'k', 'python': f'k.py:{function}'}]}}}}"
    return kernelmark.run(project.write("suites.yaml", text))["benchmarks"]


def test_sleep_is_not_divided_by_the_threads(project):
    # A sleep is never shorter than it was asked to be, however busy the machine.
    rows = run_timed(project, "sleeps", threads=[1, 2], max_time=0.1)
    assert [row["real_time"] >= 10e6 for row in rows] == [True, True]


def test_jitter_ends_unconverged(project):
    assert not run_timed(project, "jittery", precision="0.001%", max_time=0.2)[0]["converged"]


OPERATIONS = """
from typing import Literal
import numpy as np
from kernelmark import ArrayOperation, Tensor

class Double(ArrayOperation):
    in_place = True
    n: int
    dtype: Literal["float32", "uint8", "bfloat16"] = "float32"
    def inputs(self): return [Tensor(self.dtype, self.n)]
    outputs = inputs
    def exact(self, xp, x): return 2 * x
    def bound(self, xp, exact, x): return 0

class DoubleSmall(Double):
    def fill(self, inputs, compute): super().fill(inputs, compute)

def double(x):
    x *= 2
def double_if_fresh(x):
    assert abs(x).max() <= 1
    x *= 2
def forgets_tail(x):
    x[:-9] *= 2

class Dot(ArrayOperation):
    returns_number = True
    n: int
    def inputs(self): return [Tensor("float64", self.n)] * 2
    def outputs(self): return [Tensor("float64", 1)]
    def exact(self, xp, a, b): return (a * b).sum()
    def bound(self, xp, exact, a, b): return 1e-9

def dot(a, b): return a @ b
def square(a, b): return a @ a

class Incomplete(ArrayOperation): pass
class Greedy(Dot):
    def traffic(self): return (10**9, 0), ()
"""


def run_operation(project, op, functions, params, arrays="numpy", **keys):
    project.write("ops.py", OPERATIONS)
    kernels = [{"name": name, "python": f"ops.py:{name}", "arrays": arrays} for name in functions]
    return kernelmark.run(project.suite(op=f"ops.py:{op}", params=params, kernels=kernels, **keys))


@pytest.mark.parametrize("cache", ["hot", "cold"])
def test_an_in_place_operation_gets_fresh_input_for_every_call(project, cache):
    report = run_operation(
        project,
        "DoubleSmall",
        ["double_if_fresh"],
        {"n": [999, "4Mi"]},
        cache=cache,
        min_time="100x",
    )
    assert [row["iterations"] >= 100 for row in report["benchmarks"]] == [True, True]


@pytest.mark.parametrize("arrays", ["numpy", pytest.param("cupy", marks=pytest.mark.gpu)])
def test_users_operations_are_judged(project, arrays):
    params = {"n": 999, "dtype": ["float32", "uint8"]}
    report = run_operation(project, "Double", ["double", "forgets_tail"], params, arrays)
    assert [row["kernel"] for row in report["benchmarks"]] == ["double"] * 2
    assert ["index 99" in failure["message"] for failure in report["failed"]] == [True, True]
    report = run_operation(project, "Dot", ["dot", "square"], {"n": "1k"}, arrays)
    (row,) = report["benchmarks"]
    assert (row["op"], row["kernel"]) == ("dot", "dot")
    assert row["bytes_per_second"] == pytest.approx(16_000 / row["real_time"] * 1e9)


@pytest.mark.parametrize(
    ("op", "params", "words"),
    [
        ("Absent", {}, "has no attribute 'Absent'"),
        ("dot", {}, "must be a subclass"),
        ("Incomplete", {}, "must define exact, inputs, outputs"),
        ("Double", {"n": 1, "dtype": "int3"}, "unknown value 'int3'"),
        ("Greedy", {"n": 1}, "within the size"),
    ],
)
def test_a_faulty_operation_is_a_usage_error(project, op, params, words):
    with pytest.raises(kernelmark.UsageError, match=words):
        run_operation(project, op, ["dot"], params)


ON_THE_GPU = """
import cupy, itertools
calls, other = itertools.count(), cupy.cuda.Stream(non_blocking=True)
raw = cupy.RawKernel('''extern "C" __global__ void relu(
  const float* x, float* y, long long n, long long skew) {
  long long i = blockIdx.x * 256ll + threadIdx.x;
  if (i < n) y[i + skew] = fmaxf(x[i], 0);
}''', "relu")

def plain(x, out, skew=0): raw((-(-x.size // 256),), (256,), (x, out, x.size, skew))
def synchronises(x, out): plain(x, out); cupy.cuda.Device().synchronize()
def elsewhere(x, out):
    with other: plain(x, out)
def partly_elsewhere(x, out):
    plain(x[:8], out[:8]); elsewhere(x[8:], out[8:])
def overruns(x, out): plain(x, out, 1)
def illegal(x, out): plain(x, out, 2**45)
def illegal_later(x, out): plain(x, out, 2**45 * (next(calls) > 0))
"""


@pytest.mark.gpu
def test_gpu_kernels_that_misbehave(project):
    project.write("k.py", ON_THE_GPU)
    honest = ["plain", "synchronises", "elsewhere", "partly_elsewhere"]
    names = [*honest, "overruns", "illegal", "illegal_later"]
    kernels = [{"name": name, "python": f"k.py:{name}", "arrays": "cupy"} for name in names]
    report = kernelmark.run(project.suite(op="relu", params={"n": "32Mi"}, kernels=kernels))
    statuses = {failure["kernel"]: failure["status"] for failure in report["failed"]}
    assert statuses == {"overruns": "wrong", "illegal": "error", "illegal_later": "error"}
    rows = report["benchmarks"]
    assert [(row["kernel"], "label" in row) for row in rows] == [(n, n != "plain") for n in honest]
    assert all(row["limit_fraction"] < 1.1 for row in rows)


@pytest.mark.skipif(not shutil.which("nvcc"), reason="needs nvcc")
def test_a_cuda_file_compiles_without_a_gpu(project):
    example = Path(__file__).parents[2] / "examples/cuda/relu.cu"
    library = (
        Compiler("no GPU").build(UserSource(example, example.parent, (), {"BLOCK": 64})).library
    )
    assert ctypes.CDLL(str(library)).kernelmark_kernel


def test_variants_of_one_file_share_no_inline_variable(project):
    project.write(
        "k.cpp",
        """
        #include <kernelmark.h>
        inline volatile int variant = VARIANT;
        const char* kernelmark_kernel(const km_call*) {
          return variant == VARIANT ? nullptr : "another variant's variable";
        }
        """,
    )
    kernel = {"name": "k", "source": "k.cpp", "defines": {"VARIANT": [1, 2]}}
    report = kernelmark.run(project.suite(kernels=[kernel]))
    assert (report["failed"], len(report["benchmarks"])) == ([], 2)


@pytest.mark.gpu
def test_a_cuda_file_that_ignores_the_stream_is_timed_on_the_host(project):
    project.write(
        "k.cu",
        """
        #include <kernelmark.h>
        __global__ void relu(const float* x, float* out) {
          const float value = x[threadIdx.x];
          out[threadIdx.x] = value < 0 ? 0 : value;
        }
        const char* kernelmark_kernel(const km_call* call) {
          relu<<<1, call->ints[0]>>>(static_cast<const float*>(call->in[0]),
                                     static_cast<float*>(call->out[0]));
          return nullptr;
        }
        """,
    )
    suite = project.suite(op="relu", params={"n": 99}, kernels=[{"name": "k", "source": "k.cu"}])
    report = kernelmark.run(suite)
    assert report["failed"] == []
    assert "timed on the host" in report["benchmarks"][0]["label"]

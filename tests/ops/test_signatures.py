"""Users' operations: any number of named arrays, typed scalars, and every element type."""

import importlib.util

import ml_dtypes
import numpy as np
import pytest

import kernelmark
from kernelmark.model import dtypes
from kernelmark.system import machine

OPERATIONS = """
import os, time
import numpy as np
from kernelmark import ArrayOperation, Tensor

class Many(ArrayOperation):
    n: int
    alpha: float = 2
    axis: int = 0
    flip: bool = False
    def inputs(self): return {name: Tensor("float32", self.n) for name in "abcdef"}
    def outputs(self): return {name: Tensor("float32", self.n) for name in "xyz"}
    def flops(self): return 4 * self.n
    def exact(self, xp, a, b, c, d, e, f): return a + b, c * d, self.alpha * e + f + self.axis
    def bound(self, xp, exact, *inputs): return 1e-6

def many(a, b, c, d, e, f, x, y, z, alpha, axis):
    assert (type(alpha), type(axis)) == (float, int)
    x[...], y[...], z[...] = a + b, c * d, alpha * e + f + axis
def forgets_f(a, b, c, d, e, f, x, y, z, alpha, axis):
    many(a, b, c, d, e, 0, x, y, z, alpha, axis)

class Reverse(ArrayOperation):
    dtype: str
    def inputs(self): return [Tensor(self.dtype, (6, 50))]
    outputs = inputs
    def exact(self, xp, x): return x[::-1]
    def bound(self, xp, exact, x): return 0

def reverse(x, out): out[...] = x[::-1]
def identity(x, out): out[...] = x
def reverse_in_torch(x, out):
    import torch
    out.view(torch.uint8).copy_(x.view(torch.uint8).flip(0))

class Relu8(ArrayOperation):
    def inputs(self): return [Tensor("float8_e4m3fn", 999)]
    outputs = inputs
    def exact(self, xp, x): return xp.maximum(x, 0)
    def bound(self, xp, exact, x): return 0

def relu8(x, out):
    codes = x.view(np.uint8)
    out.view(np.uint8)[...] = codes * (codes < 128)

class Faulty(ArrayOperation):
    how: str
    n: int = 4
    def inputs(self): return [Tensor("float32", self.n)]
    outputs = inputs
    def exact(self, xp, x):
        if self.how == "hangs": time.sleep(100)
        if self.how == "raises": raise KeyError("from my reference")
        if self.how == "aborts": os.abort()
        if self.how == "greedy": [np.empty(1 << 28) for _ in range(1 << 14)]
        return x
    def bound(self, xp, exact, x): return 0
"""

MANY_IN_CPP = """
#include <kernelmark.h>
const char* kernelmark_kernel(const km_call* call) {
  auto array = [&](const char* name) { return static_cast<float*>(km_arg(call, name)->data); };
  const double alpha = km_arg(call, "alpha")->real;
  const int64_t n = km_arg(call, "a")->integer, axis = km_arg(call, "axis")->integer;
  if (call->reals[0] != alpha || call->ints[0] != n || call->ints[1] != axis) return "scalars";
  if (call->in[3] != array("d") || call->out[1] != array("y")) return "arrays";
  if (call->arg_count != 13 || km_arg(call, "absent")) return "names";
  for (int64_t i = 0; i < n; ++i) {
    array("x")[i] = array("a")[i] + array("b")[i];
    array("y")[i] = array("c")[i] * array("d")[i];
    array("z")[i] = alpha * array("e")[i] + array("f")[i] + axis;
  }
  return nullptr;
}
"""
ARRAYS = ["numpy", pytest.param("cupy", marks=pytest.mark.gpu)]


def run(project, op, functions, params=None, arrays="numpy", more=(), dry_run=False, **keys):
    project.write("ops.py", OPERATIONS)
    kernels = [{"name": name, "python": f"ops.py:{name}", "arrays": arrays} for name in functions]
    suite = project.suite(op=f"ops.py:{op}", params=params or {}, kernels=[*kernels, *more], **keys)
    return kernelmark.run(suite, dry_run=dry_run)


@pytest.mark.parametrize("cache", ["hot", "cold"])
def test_six_inputs_three_outputs_and_typed_scalars(project, cache):
    project.write("many.cpp", MANY_IN_CPP)
    source, params = {"name": "cpp", "source": "many.cpp"}, {"n": 9999, "axis": [0, -1]}
    report = run(project, "Many", ["many", "forgets_f"], params, more=[source], cache=cache)
    assert [row["kernel"] for row in report["benchmarks"]] == ["many", "cpp"] * 2
    assert [f["message"][:22] for f in report["failed"]] == ["in z, first bad index "] * 2
    for row in report["benchmarks"]:
        assert row["bytes_per_second"] == pytest.approx(9 * 4 * 9999 / row["real_time"] * 1e9)
        assert row["flops_per_second"] == pytest.approx(4 * 9999 / row["real_time"] * 1e9)
        assert row["limit_fraction"] > 0


@pytest.mark.gpu
def test_many_arrays_on_a_gpu(project):
    report = run(project, "Many", ["many", "forgets_f"], {"n": "1Mi"}, "cupy")
    assert [(row["kernel"], row["limit_fraction"] > 0) for row in report["benchmarks"]] == [
        ("many", True)
    ]


@pytest.mark.parametrize("arrays", ARRAYS)
def test_fp8_is_judged_by_its_values(project, arrays):
    report = run(project, "Relu8", ["relu8", "identity"], arrays=arrays)
    assert [row["kernel"] for row in report["benchmarks"]] == ["relu8"]
    assert "expected 0, actual -" in report["failed"][0]["message"]


ML_DTYPES = [
    name
    for name, kind in vars(ml_dtypes).items()
    if isinstance(kind, type) and issubclass(kind, np.generic)
]


@pytest.mark.parametrize("arrays", ARRAYS)
def test_every_type_of_numpy_and_ml_dtypes(project, arrays):
    names = [*ML_DTYPES, "bool", "complex64", "complex128", "uint64", "int8", "float16"]
    report = run(
        project, "Reverse", ["reverse", "identity"], {"dtype": names}, arrays, dry_run=True
    )
    assert [(row["kernel"], row["params"]["dtype"]) for row in report["benchmarks"]] == [
        ("reverse", name) for name in names
    ]
    assert [failure["status"] for failure in report["failed"]] == ["wrong"] * len(names)


@pytest.mark.skipif(not importlib.util.find_spec("torch"), reason="needs torch")
@pytest.mark.parametrize("arrays", ["torch", pytest.param("torch.cuda", marks=pytest.mark.gpu)])
def test_every_type_of_torch(project, arrays):
    import torch

    types = {dtype for dtype in vars(torch).values() if isinstance(dtype, torch.dtype)}
    names = sorted(map(dtypes.name_of, types))
    assert {kernelmark.Tensor(dtype, 3).nbytes - 3 * dtype.itemsize for dtype in types} == {0}
    names = names[::6] if arrays == "torch.cuda" else names
    report = run(project, "Reverse", ["reverse_in_torch"], {"dtype": names}, arrays, dry_run=True)
    assert (report["failed"], len(report["benchmarks"])) == ([], len(names))


@pytest.mark.parametrize(
    ("how", "words"),
    [
        ("hangs", "gave no answer in 1 s"),
        ("raises", "KeyError: 'from my reference'"),
        ("aborts", "crashed: Aborted"),
        ("greedy", "ran out of memory"),
    ],
)
def test_a_reference_that_fails_is_named_and_costs_only_its_group(project, how, words):
    report = run(project, "Faulty", ["identity"], {"how": [how, "works"]}, timeout="1s")
    (failure,) = report["failed"]
    assert failure["message"].startswith("not checked, because the reference for faulty")
    assert words in failure["message"]
    assert [row["params"]["how"] for row in report["benchmarks"]] == ["works"]


def test_the_memory_check_counts_the_reference(project):
    # The buffers take a quarter of the memory, and the reference six times as much.
    params = {"how": "works", "n": machine.available_memory() // 32}
    with pytest.raises(kernelmark.UsageError, match="of it for the reference"):
        run(project, "Faulty", ["identity"], params)

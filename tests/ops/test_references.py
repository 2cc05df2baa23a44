"""Operations that a reference function defines, through a suite file."""

import importlib.util
import json

import ml_dtypes
import numpy as np
import pytest
import safetensors.numpy

import kernelmark

needs_torch = pytest.mark.skipif(not importlib.util.find_spec("torch"), reason="needs torch")

CODE = """
import numpy as np

def norm(x, w, eps):
    return x / np.sqrt((x * x).mean(-1, keepdims=True) + eps) * w
def fused(x, w, eps):
    return x * w * (np.einsum("ij,ij->i", x, x)[:, None] / x.shape[1] + eps) ** -0.5
def into(x, w, eps, out):
    np.multiply(x / np.sqrt((x * x).mean(-1, keepdims=True) + eps), w, out=out)
def skips_the_norm(x, w, eps): return x * w
def in_half(x, w, eps): return norm(x, w, eps).astype(np.float16)
def two_results(x, w, eps): return x, w
def flat(x, w, eps): return norm(x, w, eps).ravel()
def transposes(x, w, eps): return np.ascontiguousarray(x.T), w[:, None], eps
def by_columns(x, w, eps): return (x / np.sqrt((x * x).mean(0) + eps) * w).T
def returns_its_input(x, w, eps):
    x[...] = norm(x, w, eps)
    return x
def overwrites(x, w, eps): x[...] = norm(x, w, eps)

def stats(x): return {"mean": x.mean(0), "peak": float(x.max()), "where": x.argmax(1)}
def stats_into(x, out):
    for key, value in stats(x).items():
        out[key][...] = value
def wrong_peak(x): return stats(x) | {"peak": float(x[:-1, :-1].max()) + 1}

def scale(x, factor): x *= factor
def scale_twice(x, factor): x *= factor * factor

def gather(table, rows, keep, order): return np.where(keep, table[rows][:, order], 0)
def sees_layout(x):
    assert x.strides == (8, 240) and x.shape == (30, 7), x.strides
    return x + 1
def add_one(x): return x + 1
def histogram(x): return np.bincount(x, minlength=256)
def drops_top_bit(x): return np.bincount(x & 127, minlength=256)
def logs(x): return np.log(x)
def total(x): return x.sum()
def serial(x): return np.cumsum(x)[-1]
def drops_last(x): return x[:-1].sum()
def noise(x): return (x - x.mean()).sum(keepdims=True) * np.ones(100, x.dtype)
def zeros(x): return np.zeros(100, x.dtype)

def make(rows):
    return {"eps": 0.5, "x": np.random.rand(rows, 8).astype("f4"), "w": np.ones(8, "f4")}
def relu_of_positives(x, w, eps): return norm(abs(x), w, eps)
def ignores_w(x, w, eps): return norm(x, 1, eps)

def random(x): return x + np.random.rand(*x.shape)
def raises(x): raise KeyError("from my reference")
def nothing(x): pass
def text(x): return "x"
"""
NORM = {"x": "fp32[rows, dim]", "w": "fp32[dim]", "eps": 1e-5}


def run(project, reference, inputs, kernels=(), code=CODE, dry_run=True, **keys):
    """Gives each kernel's row or failure."""
    project.write("k.py", code)
    entries = [{"name": k, "python": f"k.py:{k}"} if isinstance(k, str) else k for k in kernels]
    keys = {"params": {"rows": 37, "dim": 100}} | ({"kernels": entries} if entries else {}) | keys
    suite = project.suite(reference=f"k.py:{reference}", inputs=inputs, **keys)
    report = kernelmark.run(suite, dry_run=dry_run)
    return {result["kernel"]: result for result in report["benchmarks"] + report["failed"]}


def outcomes(results):
    return {
        name: result.get("status") or ("inaccurate" if result["inaccurate"] else "accurate")
        for name, result in results.items()
    }


def test_the_reference_is_the_baseline_and_kernels_return_or_take_out(project):
    results = run(project, "norm", NORM, ["fused", "into"], dry_run=False, flops="4 * rows * dim")
    assert outcomes(results) == dict.fromkeys(("reference", "fused", "into"), "accurate")
    row = results["fused"]
    assert (row["baseline"], row["op"]) == ("s/reference/rows:37/dim:100/threads:1", "norm")
    seconds = row["real_time"] / 1e9
    assert row["bytes_per_second"] == pytest.approx(4 * (2 * 3700 + 100) / seconds)
    assert row["flops_per_second"] == pytest.approx(4 * 3700 / seconds)
    assert 0 < row["relative_error"] < 1e-6
    assert row["limit_fraction"] > 0


def test_three_outcomes_and_what_each_says(project):
    held = {"name": "held", "python": "k.py:in_half", "rounding": "fp16"}
    results = run(project, "norm", NORM, ["in_half", held, "skips_the_norm", "two_results", "flat"])
    assert outcomes(results) == {
        **{"reference": "accurate", "in_half": "inaccurate", "held": "accurate"},
        **dict.fromkeys(("skips_the_norm", "two_results", "flat"), "wrong"),
    }
    assert (results["in_half"]["error_like"], round(results["in_half"]["bits_lost"])) == (
        "fp16",
        12,
    )
    for words in ("on the declared data: first bad index [", "% of the elements are off"):
        assert words in results["skips_the_norm"]["message"]
    assert "2 results, where an array" in results["two_results"]["message"]
    assert "[3700], where [37, 100] is expected" in results["flat"]["message"]


def test_setup_and_working_in_place(project):
    kernels = [
        {"name": "packed", "python": "k.py:by_columns", "setup": "k.py:transposes"},
        {"name": "declared", "python": "k.py:overwrites", "in_place": "x"},
        "returns_its_input",
        "overwrites",
    ]
    results = run(project, "norm", NORM, kernels, dry_run=False)
    assert results.pop("overwrites")["status"] == "wrong"
    assert set(outcomes(results).values()) == {"accurate"}


def test_a_kernel_in_place_is_only_ever_timed_on_fresh_inputs(project):
    code = """
    def double(x): return 2 * x
    def in_place(x):
        assert 1 <= x.min() and x.max() <= 1.5
        x *= 2
        return x
    def again(x): return in_place(x)
    def into(x, out): out[...] = 2 * x
    """
    inputs, kernels = {"x": "fp32[64, 256].range(1, 1.5)"}, ["in_place", "again", "into"]
    times = {"min_time": "100ms", "max_time": "100ms"}
    results = run(project, "double", inputs, kernels, code, dry_run=False, **times)
    assert outcomes(results) == dict.fromkeys(["reference", *kernels], "accurate")


@pytest.mark.parametrize(
    ("reference", "faulty"),
    [
        ("x.max(1)", "x.max(1, initial=0)"),
        ("softmax(x - x.max(1)[:, None])", "softmax(x - x.max())"),
        ("x / np.maximum(abs(x).sum(1), 1e-8)[:, None]", "x / abs(x).sum(1)[:, None]"),
    ],
)
def test_faults_that_only_a_whole_row_shows(project, reference, faulty):
    code = f"""
    import numpy as np
    def softmax(x): return np.exp(x) / np.exp(x).sum(1)[:, None]
    def reference(x): return {reference}
    def faulty(x): return {faulty}
    """
    results = run(project, "reference", {"x": "fp32[64, 256]"}, ["faulty"], code)
    assert outcomes(results)["faulty"] == "wrong"


def test_setup_is_refused_for_a_backward_pass(project):
    kernel = {"name": "packed", "python": "k.py:by_columns", "setup": "k.py:transposes"}
    with pytest.raises(kernelmark.UsageError, match="`setup` cannot be combined with `backward`"):
        run(project, "norm", NORM, [kernel], arrays="torch", backward=True)


def test_a_kernel_is_rated_by_what_its_setup_leaves_to_read(project):
    code = """
    import scipy.sparse
    def product(keep, x): return (keep * x).sum(axis=1)
    def pack(keep, x): return scipy.sparse.csr_array(keep * x)
    def by_rows(matrix): return matrix.sum(axis=1)
    """
    kernel = {"name": "csr", "python": "k.py:by_rows", "setup": "k.py:pack"}
    inputs = {"keep": "bool[100, 1000].density(0.01)", "x": "fp32[100, 1000]"}
    row = run(project, "product", inputs, [kernel], code)["csr"]
    assert 7_000 < row["bytes_per_second"] * row["real_time"] / 1e9 < 11_000


def test_a_result_whose_shape_depends_on_the_data(project):
    code = "def positive(x): return x[x > 0]\ndef compress(x): return x.compress(x > 0)"
    results = run(project, "positive", {"x": "fp32[999]"}, ["compress"], code, dry_run=False)
    assert outcomes(results) == {"reference": "accurate", "compress": "accurate"}


def test_a_reference_that_works_in_place(project):
    results = run(
        project, "scale", {"x": "fp64[dim]", "factor": 3}, ["scale", "scale_twice"], dry_run=False
    )
    assert outcomes(results) == {
        "reference": "accurate",
        "scale": "accurate",
        "scale_twice": "wrong",
    }


def test_results_in_a_dict(project):
    results = run(project, "stats", {"x": "fp32[rows, dim]"}, ["stats_into", "wrong_peak"])
    assert outcomes(results)["stats_into"] == "accurate"
    assert "in peak, expected" in results["wrong_peak"]["message"]


def test_indices_masks_and_views(project):
    inputs = {
        "table": "bf16[rows, dim]",
        "rows": "int64[50].range(0, rows)",
        "keep": "bool[50, dim].density(0.9)",
        "order": "int32[dim].permutation()",
    }
    assert outcomes(run(project, "gather", inputs)) == {"reference": "accurate"}
    results = run(
        project, "add_one", {"x": "fp32[7, 60][:, ::2].T"}, ["sees_layout"], dry_run=False
    )
    row = results["sees_layout"]
    assert row["bytes_per_second"] == pytest.approx(2 * 4 * 210 / row["real_time"] * 1e9)


def test_other_datasets_show_what_the_usual_one_hides(project):
    results = run(project, "histogram", {"x": "uint8[999]"}, ["drops_top_bit"])
    assert "whole range" in results["drops_top_bit"]["message"]
    results = run(project, "norm", "k.py:make", ["fused", "relu_of_positives", "ignores_w"])
    assert list(outcomes(results).values()) == ["accurate", "accurate", "wrong", "wrong"]
    results = run(project, "norm", "k.py:make", ["relu_of_positives"], vary_data=False)
    assert outcomes(results)["relu_of_positives"] == "accurate"


def test_data_keeps_to_the_references_domain(project):
    assert run(project, "logs", {"x": "fp32[999]"})["reference"]["relative_error"] < 1e-6


@pytest.mark.parametrize("seed", range(4))
def test_a_poor_sum_is_not_wrong_but_one_that_drops_a_term_is(project, seed):
    found = outcomes(
        run(project, "total", {"x": "fp32[10**6]"}, ["serial", "drops_last"], seed=seed)
    )
    assert (found["serial"] != "wrong", found["drops_last"]) == (True, "wrong")


def test_a_check_that_zeros_would_pass_verifies_nothing(project):
    row = run(project, "noise", {"x": "fp32[1001]"}, ["zeros"])["zeros"]
    assert row["relative_error"] is None
    assert "nothing is verified" in row["warnings"][0]


def test_files(project):
    values = np.arange(1, 101, dtype=np.float32)
    np.save(project.folder / "w.npy", values)
    np.savez(project.folder / "w.npz", other=values[:3], w=values)
    safetensors.numpy.save_file({"a.b": values, "c": values[:3]}, project.folder / "w.safetensors")
    code = CODE + "def knows_w(x, w, eps): return norm(x, np.arange(1, 101, dtype='f4'), eps)"
    for w in ({"file": "w.npy"}, {"file": "w.npz"}, {"file": "w.safetensors", "key": "a.b"}):
        results = run(project, "norm", NORM | {"w": w}, ["knows_w"], code)
        assert outcomes(results)["knows_w"] == "accurate"


def test_safetensors_in_bfloat16(project):
    data = np.arange(100).astype(ml_dtypes.bfloat16).tobytes()
    header = json.dumps({"x": {"dtype": "BF16", "shape": [100], "data_offsets": [0, 200]}}).encode()
    (project.folder / "x.safetensors").write_bytes(
        len(header).to_bytes(8, "little") + header + data
    )
    code = "def same(x):\n    assert x[99] == 99 and x.itemsize in (2, 8)\n    return x + x"
    assert run(project, "same", {"x": {"file": "x.safetensors"}}, code=code)["reference"][
        "iterations"
    ]


@pytest.mark.parametrize(
    ("reference", "inputs", "words"),
    [
        ("add_one", "{x: 'fp32[rowz]'}", r"s\.yaml:5: x: unknown name 'rowz'; did you mean 'rows'"),
        ("add_one", "{x: fp32}", r"s\.yaml:5: x: an array needs a shape"),
        ("add_one", "{x: 'fp32[rows / 2]'}", r":5: x: a size must be a whole number, not 1\.5"),
        ("add_one", "{x: 'fp32[3', }", r":5: x: 'fp32\[3' is not like"),
        ("add_one", "{x: 'uint8[3].range(0, 300)'}", r":5: x: uint8 cannot hold"),
        ("add_one", "{x: {file: absent.npy}}", r":5: x: there is no file"),
        ("add_one", "{x: 'fp32[3]', y: 1}", r":5: inputs: the reference takes \(x\), not these 2"),
        ("norm", "{ww: 1, x: 1, eps: 1}", r":5: inputs: unknown argument 'ww'; did you mean 'w'"),
        ("random", "{x: 'fp32[9]'}", r":3: the reference gives another result on the same inputs"),
        ("raises", "{x: 'fp32[9]'}", r"(?s):3: the reference at rows:3 failed.*k\.py.*from my ref"),
        ("nothing", "{x: 'fp32[9]'}", r":3: the reference returns nothing"),
        ("text", "{x: 'fp32[9]'}", r":3: the reference returns a str"),
        ("absent", "{x: 'fp32[9]'}", r"(?s):3: .*has no attribute 'absent'"),
    ],
)
def test_bad_input_gets_one_message_with_its_line(project, reference, inputs, words):
    project.write("k.py", CODE)
    keys = (f"reference: k.py:{reference}", "params: {rows: 3}", f"inputs: {inputs}")
    text = "suites:\n  s:\n" + "".join(f"    {key}\n" for key in keys)
    with pytest.raises(kernelmark.UsageError, match=words):
        kernelmark.run(project.write("s.yaml", text))


NORM_IN_C = """
#include <math.h>
void norm(int rows, int dim, const float* restrict x, const float* w, float eps, float* out) {
  for (int r = 0; r < rows; ++r, x += dim, out += dim) {
    double class = 0;  /* No name in C++. */
    for (int i = 0; i < dim; ++i) class += x[i] * x[i];
    for (int i = 0; i < dim; ++i) out[i] = x[i] * w[i] / sqrt(class / dim + eps);
  }
}
"""
NORM_IN_A_HEADER = """
#include <cmath>
template <int Lanes, class T>
void norm(T* x, const T* w, T eps, long rows, long dim) {
  for (long r = 0; r < rows; ++r, x += dim) {
    double total = 0;
    for (long i = 0; i < dim; ++i) total += x[i] * x[i];
    for (long i = 0; i < dim; ++i) x[i] *= w[i] / std::sqrt(total / dim + eps);
  }
}
"""


def test_calls_need_no_shim(project):
    project.write("norm.c", NORM_IN_C)
    project.write("norm.h", NORM_IN_A_HEADER)
    template = {"call": "norm<LANES>(x, w, eps, x_shape0, dim)", "defines": {"LANES": 4}}
    kernels = [
        {"name": "c", "source": "norm.c", "call": "norm(rows, dim, x, w, eps, out)"},
        {"name": "header", "source": "norm.h", "in_place": "x", **template},
        {"name": "misspelt", "source": "norm.c", "call": "norm(rowz, dim, x, w, eps, out)"},
    ]
    results = run(project, "norm", NORM, kernels, dry_run=False)
    assert "suites.yaml:1" in results.pop("misspelt")["message"]
    assert outcomes(results) == dict.fromkeys(("reference", "c", "header"), "accurate")


TORCH = """
import torch
F = torch.nn.functional

def norm(x, w, b): return F.layer_norm(x.float(), x.shape[-1:], w.float(), b.float()).to(x.dtype)
def by_hand(x, w, b):
    x32 = x.float()
    centred = x32 - x32.mean(-1, keepdim=True)
    return (centred * (centred.square().mean(-1, keepdim=True) + 1e-5).rsqrt() * w + b).to(x.dtype)
def off_by_one_percent(x, w, b): return (norm(x, w, b).float() * 1.01).to(x.dtype)
def detaches(x, w, b): return norm(x, w.detach(), b) + 0 * w

class Net(torch.nn.Module):
    def __init__(self, dim):
        super().__init__()
        self.linear = torch.nn.Linear(dim, 3 * dim)
    def forward(self, x): return self.linear(x).relu()
class Same(Net):
    def forward(self, x): return torch.addmm(self.linear.bias, x, self.linear.weight.T).clamp(min=0)
class WithSpares(Net):
    def __init__(self, dim):
        super().__init__(dim)
        self.unused, self.table = torch.nn.Linear(9, 9), torch.nn.Embedding(99, 3 * dim)
    def forward(self, x): return self.linear(x) + self.table(x.new_zeros(1, dtype=int))
class NoBias(Net):
    def forward(self, x): return (x @ self.linear.weight.T).relu()

def attention(q, k, v):
    if q.dtype == torch.float64 and q.shape[0] * q.shape[1] > 2:
        raise torch.OutOfMemoryError("CUDA out of memory")
    return F.scaled_dot_product_attention(q, k, v, is_causal=True)
def top(x, w): return (x @ w).topk(3).indices, torch.where(x @ w > 0, 1.0, -1.0)
def other_order(x, w): return top(x.flip(1), w.flip(0))
"""
TORCHES = ["torch", pytest.param("torch.cuda", marks=pytest.mark.gpu)]


def run_torch(project, arrays, reference, inputs, kernels, **keys):
    return outcomes(run(project, reference, inputs, kernels, TORCH, False, arrays=arrays, **keys))


@needs_torch
@pytest.mark.parametrize("arrays", TORCHES)
@pytest.mark.parametrize("dtype", ["fp32", "bf16"])
def test_torch_with_casts(project, arrays, dtype):
    inputs = {"x": f"{dtype}[rows, dim]", "w": f"{dtype}[dim]", "b": f"{dtype}[dim]"}
    found = run_torch(project, arrays, "norm", inputs, ["by_hand", "off_by_one_percent"])
    assert (found["by_hand"], found["off_by_one_percent"] != "accurate") == ("accurate", True)


@needs_torch
@pytest.mark.parametrize("arrays", TORCHES)
def test_a_backward_pass_alone(project, arrays):
    inputs = {"x": "fp32[rows, dim]", "w": "fp32[dim]", "b": "fp32[dim]"}
    found = run_torch(project, arrays, "norm", inputs, ["by_hand", "detaches"], backward=True)
    assert found == {"reference": "accurate", "by_hand": "accurate", "detaches": "wrong"}


@needs_torch
@pytest.mark.parametrize("arrays", TORCHES)
def test_modules_get_the_same_weights(project, arrays):
    found = run_torch(project, arrays, "Net", {"x": "fp32[rows, dim]"}, ["Same", "NoBias"])
    assert found == {"reference": "accurate", "Same": "accurate", "NoBias": "wrong"}


@needs_torch
@pytest.mark.parametrize("arrays", TORCHES)
def test_the_weights_that_a_module_reads_count_as_bytes(project, arrays):
    row = run(project, "WithSpares", {"x": "fp32[2, dim]"}, code=TORCH, arrays=arrays)["reference"]
    dim = row["params"]["dim"]
    elements = 2 * dim + 3 * dim * (dim + 1) + 2 * 3 * dim
    assert row["bytes_per_second"] * row["real_time"] / 1e9 == pytest.approx(4 * elements)


@needs_torch
def test_a_reference_that_does_not_fit_is_run_in_pieces(project):
    inputs = dict.fromkeys("qkv", "fp32[2, 8, rows, 16]")
    row = run(project, "attention", inputs, code=TORCH, arrays="torch")["reference"]
    assert 1e-8 < row["relative_error"] < 1e-6


@needs_torch
def test_near_ties_may_fall_either_way(project):
    inputs = {"x": "fp32[2000, 512]", "w": "fp32[512, 2000]"}
    assert outcomes(run(project, "top", inputs, ["other_order"], TORCH, arrays="torch")) == {
        "reference": "accurate",
        "other_order": "accurate",
    }


BUILT_INS = """
import numpy as np
from kernelmark import ArrayOperation, Tensor, kernels
def relu(x): return x.clip(0)
def swiglu(x, bias): return kernels.swiglu(x, bias, output="mxfp4")
class Softmax(ArrayOperation):
    def inputs(self): return [Tensor("float32", (9, 999))]
    outputs = inputs
    def exact(self, xp, x):
        powers = xp.exp(x - x.max(axis=1, keepdims=True))
        return powers / powers.sum(axis=1, keepdims=True)
def softmax(x):
    powers = np.exp(x - x.max(axis=1, keepdims=True))
    return powers * (1 / powers.sum(axis=1, keepdims=True))
def rough(x): return softmax(x).astype(np.float16)
"""


@pytest.mark.parametrize("arrays", ["numpy", pytest.param("cupy", marks=pytest.mark.gpu)])
@pytest.mark.parametrize(
    ("op", "params", "expected"),
    [
        ("relu", {"n": 999}, {"relu": "accurate"}),
        (
            "swiglu",
            {"rows": 5, "dim": 64, "output": "mxfp4", "bias": "bf16"},
            {"swiglu": "accurate"},
        ),
        ("k.py:Softmax", {}, {"softmax": "accurate", "rough": "inaccurate"}),
    ],
)
def test_kernels_of_other_operations_may_return_their_result(project, arrays, op, params, expected):
    project.write("k.py", BUILT_INS)
    kernels = [{"name": name, "python": f"k.py:{name}"} for name in expected]
    report = kernelmark.run(project.suite(op=op, params=params, kernels=kernels, arrays=arrays))
    assert outcomes({r["kernel"]: r for r in report["benchmarks"] + report["failed"]}) == expected
    assert arrays == "numpy" or not any("label" in row for row in report["benchmarks"])

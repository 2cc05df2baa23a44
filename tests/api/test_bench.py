"""`kernelmark.bench`, and the pytest fixture."""

import subprocess
import sys
import threading

import numpy as np
import pytest

import kernelmark

X = np.random.default_rng(0).standard_normal((50, 40), dtype=np.float32)
QUICK = {"min_time": "2ms", "max_time": "5ms", "warmup": 0}


def double(x):
    return 2 * x


def test_closures_the_table_and_pandas():
    factor = 2
    kernels = {"<sum>": lambda x: x + x, "closure": lambda x: factor * x}
    result = kernelmark.bench(kernels, reference=double, args=(X,), **QUICK)
    assert [row["kernel"] for row in result.report["benchmarks"]] == ["reference", *kernels]
    assert ("Bytes/s" in str(result), "closure" in str(result)) == (True, True)
    assert "&lt;sum&gt;" in result._repr_html_()
    frame = result.to_pandas()
    assert list(frame["status"]) == ["passed"] * 3
    assert list(frame["real_time"]) == [row["real_time"] for row in result.report["benchmarks"]]


def test_a_failed_kernel_raises_unless_unchecked():
    with pytest.raises(kernelmark.KernelFailed, match="WRONG lambda: on the given data") as raised:
        kernelmark.bench(lambda x: 3 * x, reference=double, args=(X,), **QUICK)
    assert [row["kernel"] for row in raised.value.result.report["benchmarks"]] == ["reference"]
    result = kernelmark.bench(lambda x: 3 * x, reference=double, args=X, check=False, **QUICK)
    assert result.report["failed"][0]["status"] == "wrong"


def test_a_list_of_functions_and_forgotten_arguments():
    kernels = [double, lambda x: x + x, lambda x: x * 2]
    rows = kernelmark.bench(kernels, reference=double, args=(X,), **QUICK).report["benchmarks"]
    assert [row["kernel"] for row in rows] == ["reference", "double", "lambda", "lambda-3"]
    with pytest.raises(kernelmark.UsageError, match="without calling it"):
        kernelmark.bench(double(X), reference=double, args=(X,))
    with pytest.raises(kernelmark.UsageError, match=r"as in args=\(x, w\)"):
        kernelmark.bench(double, reference=double)


def test_a_kernel_cannot_touch_the_callers_process():
    state = []

    def crashes(x):
        state.append(1)
        x[0] = 0
        __import__("os").abort()

    before = X.copy()
    with pytest.raises(kernelmark.KernelFailed, match="CRASHED"):
        kernelmark.bench(crashes, reference=double, args=(X,), **QUICK)
    assert (state, np.array_equal(X, before)) == ([], True)


def test_strides_keywords_lists_and_constants_reach_the_kernel():
    def reference(x, parts, mode, *, shift=0):
        return x[:, :4] + sum(parts) + shift + len(mode)

    def kernel(x, parts, mode, *, shift):
        assert (x.strides, type(parts), mode) == ((-160, 8), list, "abc")
        return reference(x, parts, mode, shift=shift)

    args = {"shift": 2, "x": X[::-1, ::2], "parts": [X[0, :4], X[1, :4]], "mode": "abc"}
    result = kernelmark.bench(kernel, reference=reference, args=args, **QUICK)
    assert len(result.report["benchmarks"]) == 2


def test_the_suites_keys_and_a_dict_for_run():
    keys = {"inputs": {"x": "fp32[n]"}, "params": {"n": [10, 20]}, **QUICK}
    result = kernelmark.bench(lambda x, out: np.add(x, x, out=out), reference=double, **keys)
    assert list(result.to_pandas()["params.n"]) == [10, 10, 20, 20]
    report = kernelmark.run(
        {"suites": {"s": {"op": "sum", "params": {"n": 9}, "kernels": "cpu.tuned"}}}
    )
    assert report["benchmarks"][0]["name"] == "s/cpu.tuned/n:9/data:uniform/threads:1"


def test_mistakes_name_the_callers_line():
    with pytest.raises(kernelmark.UsageError, match=r"test_bench\.py:\d+: unknown key 'threds'"):
        kernelmark.bench(double, reference=double, args=(X,), threds=2)
    lock = threading.Lock()
    with pytest.raises(kernelmark.UsageError, match="cannot be sent"):
        kernelmark.bench(lambda x: lock and x, reference=double, args=(X,))


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_torch_modules_and_compiled_functions(device):
    torch = pytest.importorskip("torch")
    layer, x = torch.nn.Linear(40, 8).to(device), torch.from_numpy(X).to(device)

    def by_hand(x):
        return x @ layer.weight.detach().T + layer.bias.detach()

    kernels = {"by_hand": by_hand, "compiled": torch.compile(by_hand, backend="eager")}
    result = kernelmark.bench(kernels, reference=layer, args=(x,), **QUICK)
    assert [row["backend"] for row in result.report["benchmarks"]] == [device] * 3


def test_the_fixture_prints_and_saves(project):
    project.write(
        "test_mine.py",
        """
        import numpy as np
        def double(x): return 2 * x
        def test_right(bench): bench(lambda x: x + x, reference=double, args=(np.arange(99.0),))
        def test_wrong(bench): bench(lambda x: x, reference=double, args=(np.arange(99.0),))
        """,
    )
    command = [
        sys.executable,
        "-m",
        "pytest",
        "--bench-json",
        "out.json",
        "--import-mode=importlib",
    ]
    done = subprocess.run(command, cwd=project.folder, capture_output=True, text=True)
    assert "1 failed, 1 passed" in done.stdout
    assert "test_mine.py::test_right" in done.stdout.partition("= kernelmark =")[2]
    assert (len(project.report()["benchmarks"]), len(project.report()["failed"])) == (3, 1)
    assert project.bench("report", "out.json").returncode == 0


def test_a_closure_may_use_a_module_of_torch_backends():
    torch = pytest.importorskip("torch")

    def kernel(x):
        return x + int(torch.backends.cudnn.benchmark)

    kernelmark.bench(kernel, reference=lambda x: x + 0, args=(torch.rand(9),))

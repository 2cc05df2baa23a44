import importlib.util
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import kernelmark

EXAMPLES = Path(__file__).parents[1] / "examples"


def needs(module):
    return pytest.mark.skipif(not importlib.util.find_spec(module), reason=f"needs {module}")


@pytest.mark.parametrize(
    ("example", "rows"),
    [
        ("numpy", 3),
        ("cpp", 4),
        ("softmax", 2),
        ("bindings", 5),
        pytest.param("cuda", 3, marks=pytest.mark.gpu),
        pytest.param("triton", 2, marks=[pytest.mark.gpu, needs("triton")]),
    ],
)
def test_example(project, example, rows):
    folder = shutil.copytree(EXAMPLES / example, project.folder / example)
    if (folder / "Makefile").exists():
        subprocess.run(["make", "-j2", f"PYTHON={sys.executable}"], cwd=folder, check=True)
    report = kernelmark.run(folder / "suite.yaml", min_time="5ms")
    assert (report["failed"], report["skipped"]) == ([], [])
    assert len(report["benchmarks"]) == rows
    for row in report["benchmarks"]:
        is_interpreted = row["backend"] == "cpu" and row["kernel"] not in ("cpu.tuned", "lanes")
        is_labelled = "Python" in row.get("label", "")
        assert is_labelled == (is_interpreted and "pointer" not in row["kernel"])


@pytest.mark.parametrize(
    ("example", "kernels"),
    [
        pytest.param("layer_norm", ["by_hand", "by_hand"], marks=needs("torch")),
        ("matmul", ["loops"]),
        ("sparse", ["csr"]),
        ("sort", ["std_sort"]),
        pytest.param("matmul_cuda", ["tiled"], marks=[pytest.mark.gpu, needs("torch")]),
        pytest.param("attention", ["flash"], marks=[pytest.mark.gpu, needs("triton")]),
    ],
)
def test_example_with_a_reference(project, example, kernels):
    suite = shutil.copytree(EXAMPLES / example, project.folder / example) / "suite.yaml"
    assert len(suite.read_text().splitlines()) <= 8
    report = kernelmark.run(suite, min_time="5ms")
    assert (report["failed"], report["skipped"]) == ([], [])
    rows = report["benchmarks"]
    assert sorted(row["kernel"] for row in rows) == sorted(kernels + ["reference"] * len(kernels))
    for row in rows:
        assert row["relative_error"] is not None and not row["inaccurate"], row


def test_the_tuning_example(project):
    suite = shutil.copytree(EXAMPLES / "tuning", project.folder / "tuning") / "suite.yaml"
    report = kernelmark.tune(suite, min_time="2ms", max_time="5ms", warmup=0).report
    assert [winner["params"] for winner in report["winners"]] == [{"n": 96}, {"n": 256}]
    trials = [[trial["status"] for trial in search["trials"]] for search in report["searches"]]
    assert trials == [["timed"] * 6, ["timed"] * 10]

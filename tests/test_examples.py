import importlib.util
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import kernelmark

EXAMPLES = Path(__file__).parents[1] / "examples"
needs_triton = pytest.mark.skipif(not importlib.util.find_spec("triton"), reason="needs Triton")


@pytest.mark.parametrize(
    ("example", "rows"),
    [
        ("numpy", 3),
        ("cpp", 4),
        ("softmax", 2),
        ("bindings", 5),
        pytest.param("cuda", 3, marks=pytest.mark.gpu),
        pytest.param("triton", 2, marks=[pytest.mark.gpu, needs_triton]),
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
        assert ("label" in row) == (is_interpreted and "pointer" not in row["kernel"])

"""Python kernels that compile themselves are built side by side, before anything is timed."""

import importlib.util

import pytest

import kernelmark
from kernelmark.system import machine

pytestmark = pytest.mark.skipif(
    machine.max_threads() < 2 or machine.available_memory() < 7 << 30,
    reason="needs the CPUs and the memory for two builds",
)

# Each first call waits for the other's, so they pass only if they run at once. The word triton
# marks the file as one that compiles.
MEETING = """
import pathlib, time  # triton
def meet(x, own, other):
    here = pathlib.Path(__file__).parent
    (here / own).touch()
    while not (here / other).exists():
        time.sleep(0.01)
    return x + 1
def a(x): return meet(x, "a", "b")
def b(x): return meet(x, "b", "a")
def reference(x): return x + 1
"""
EXTENSION = """
import ctypes, os, pathlib
from torch.utils.cpp_extension import load_inline
with open(pathlib.Path(__file__).with_suffix(".log"), "a") as log:
    print(os.environ["TORCH_EXTENSIONS_DIR"], file=log)
source = 'extern "C" int one() { return VALUE; }'
library = ctypes.CDLL(load_inline("same", source, no_implicit_headers=True, is_python_module=False))
def kernel(x): return x + library.one()
"""


def run(project, kernels):
    project.write("meeting.py", MEETING)
    keys = {"reference": "meeting.py:reference", "inputs": {"x": "fp32[64]"}, "timeout": 100}
    entries = [{"name": name, "python": place} for name, place in kernels.items()]
    return kernelmark.run(project.suite(**keys, kernels=entries), dry_run=True)


def test_first_calls_run_side_by_side(project):
    report = run(project, {"a": "meeting.py:a", "b": "meeting.py:b"})
    assert [row["kernel"] for row in report["benchmarks"]] == ["reference", "a", "b"]


@pytest.mark.skipif(not importlib.util.find_spec("torch"), reason="needs torch")
def test_a_failed_build_is_tried_once_and_a_killed_one_blocks_nothing(project):
    for name, value in (("good", "1"), ("bad", "undeclared")):
        project.write(f"{name}.py", EXTENSION.replace("VALUE", value))
    report = run(project, {"good": "good.py:kernel", "bad": "bad.py:kernel"})
    (failure,) = report["failed"]
    assert (failure["kernel"], failure["built"]) == ("bad", False)
    assert failure["message"].startswith("main.cpp:") and "undeclared" in failure["message"]
    assert len((project.folder / "bad.log").read_text().splitlines()) == 1
    folder = (project.folder / "good.log").read_text().splitlines()[0]
    project.write(f"{folder}/same/lock", "")
    assert run(project, {"good": "good.py:kernel"})["failed"] == []

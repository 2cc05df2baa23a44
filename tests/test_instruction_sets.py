"""The kernels of the instruction sets that this CPU would not choose."""

import os
import platform
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="needs an x86-64 host")

TESTS = Path(__file__).parent


@pytest.mark.parametrize("instruction_set", ["avx2", "sse2"])
def test_the_kernel_tests_pass(instruction_set):
    selection = ["-m", "not gpu", "-k", "not torch and not plain"]
    done = subprocess.run(
        [
            sys.executable,
            "-m",
            "pytest",
            "-qx",
            "-p",
            "no:cacheprovider",
            *selection,
            TESTS / "kernels",
        ],
        env=os.environ | {"KERNELMARK_ISA": instruction_set},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout


def test_a_kernel_that_the_cpu_lacks_is_skipped(project):
    suite = project.suite(op="sum", params={"n": 100}, kernels=["cpu.avx2_f32", "cpu.tuned"])
    assert project.bench("run", suite, "--json", "out.json", KERNELMARK_ISA="sse2").returncode == 0
    report = project.report()
    assert report["context"]["cpu_instruction_set"] == "sse2"
    assert [(s["kernel"], "AVX2" in s["message"]) for s in report["skipped"]] == [
        ("cpu.avx2_f32", True)
    ]


@pytest.mark.skipif(not shutil.which("qemu-x86_64"), reason="needs qemu-user")
@pytest.mark.parametrize(("cpu", "expected"), [("Nehalem", "sse2"), ("Haswell", "avx2")])
def test_an_older_cpu_meets_no_newer_instruction(cpu, expected):
    if cpu == "Nehalem" and "OPENBLAS_CORETYPE" in os.environ:
        pytest.skip("OPENBLAS_CORETYPE makes NumPy itself use instructions that this CPU lacks")
    program = """if True:
        import numpy as np
        from kernelmark import _core, kernels
        x = np.ones(4000, np.float32)
        kernels.swiglu(kernels.quantize(kernels.relu(x), "mxfp8"), output="mxfp4")
        print(_core.INSTRUCTION_SET, kernels.sum(x), kernels.sum(x, "exact"))
    """
    command = ["qemu-x86_64", "-cpu", cpu, sys.executable, "-c", program]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.stdout.split() == [expected, "4000.0", "4000.0"], done.stderr

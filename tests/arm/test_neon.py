"""The NEON kernels, cross-compiled and run in an emulator, judged by the usual references."""

import itertools
import shutil
import subprocess
from pathlib import Path
from string import Template

import numpy as np
import pytest

from kernelmark.kernels.activations import SWIGLU_OUTPUTS
from kernelmark.model.formats import FORMATS
from kernelmark.ops.bf16_math import Bf16Math
from kernelmark.ops.compute import Compute
from kernelmark.ops.relu import Relu
from kernelmark.ops.sum import Sum
from kernelmark.ops.swiglu import Swiglu
from kernelmark.ops.wave_prefix import WavePrefix
from kernelmark.verify.judge import Judge

COMPILER = "aarch64-linux-gnu-g++"
CPP = Path(__file__).parents[2] / "cpp"
SOURCES = [
    "cpu/simd/kernels.cpp",
    "runtime/threads.cpp",
    "runtime/registry.cpp",
    *CPP.glob("ops/*/cpu_support/*.cpp"),
]

CASES = [
    *(
        (Sum(200_003, data), variant)
        for data in ("normal", "cancelling")
        for variant in ("tuned", "exact")
    ),
    *((Relu(1003, dtype), "tuned") for dtype in ("fp32", "fp16", "bf16")),
    *(
        (Swiglu(5, 77, i, o, "fp16"), "tuned")
        for i, o in itertools.product(FORMATS, SWIGLU_OUTPUTS)
    ),
    *((Bf16Math(5003, fn), "tuned") for fn in ("fabs", "fmin", "fmax", "fma")),
    *(
        (WavePrefix(1003, "min", "exclusive", *rest), "tuned")
        for rest in itertools.product(
            ("uint8", "fp16", "int32", "fp64"), (1, 3), ("full", "scattered")
        )
    ),
]


def slots(values, count, filler):
    return [*values, *[filler] * (count - len(values))]


def write_operations_header(folder):
    """Fills in the template as cpp/ops/operations.cmake does, since tests may have no CMake."""
    headers = sorted(CPP.glob("ops/*/simd*.h"))
    text = Template((CPP / "ops/operations.h.in").read_text()).substitute(
        namespace="km::KM_ISA",
        includes="".join(f'#include "{header}"\n' for header in headers),
        declarations="",
        calls="".join(f"add_{header.parent.name}_{header.stem}(registry);" for header in headers),
    )
    (folder / "generated").mkdir()
    (folder / "generated/operations.h").write_text(text)


@pytest.mark.skipif(
    not (shutil.which(COMPILER) and shutil.which("qemu-aarch64")),
    reason="needs g++-aarch64-linux-gnu and qemu-user",
)
def test_neon_kernels_are_right(tmp_path):
    program, numbers = tmp_path / "run_kernel", itertools.count()
    flags = ["-std=c++17", "-O2", "-Wall", "-Wextra", "-Werror", "-fopenmp", "-DKM_ISA=baseline"]
    sources = [Path(__file__).with_name("run_kernel.cpp"), *(CPP / name for name in SOURCES)]
    write_operations_header(tmp_path)
    includes = [f"-I{CPP}", f"-I{tmp_path}"]
    subprocess.run([COMPILER, *flags, *includes, *sources, "-o", program], check=True)

    def in_file(tensor):
        return tensor and np.memmap(
            tmp_path / str(next(numbers)), tensor.dtype, "w+", shape=tensor.shape
        )

    words, checks = [], []
    for timed, variant in CASES:
        for op in (timed, *timed.other_datasets().values()):
            inputs, outputs = ([in_file(t) for t in side.values()] for side in op.named_arrays)
            op.fill(inputs, Compute())
            buffers = slots(inputs, 4, None) + slots(outputs, 2, None)
            words += [
                op.name,
                variant,
                *slots(op.signature().ints, 8, 0),
                *slots(op.signature().reals, 4, 0),
            ]
            words += ["-" if buffer is None else buffer.filename for buffer in buffers]
            checks.append((Judge(op, inputs, Compute()), outputs, variant))
    command = ["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu", program]
    subprocess.run(command, input=" ".join(map(str, words)), text=True, check=True)
    for judge, outputs, variant in checks:
        assert not judge(outputs, "exact" if variant == "exact" else "float64").inaccurate

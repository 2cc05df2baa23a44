import shutil

import pytest

from kernelmark.build.architectures import NATIVE, native_flags, resolved
from kernelmark.build.compiler import Compiler
from kernelmark.model.kernel import UserSource


@pytest.mark.parametrize(
    ("listed", "expected"),
    [("900", ["90"]), ("1000", ["100a"]), ("890,1200", ["89", "120a"])],
)
def test_blackwell_gets_its_own_targets(listed, expected):
    flags = native_flags(f"#$ gcc -D__CUDA_ARCH_LIST__={listed} -E")
    assert flags == [f"-gencode=arch=compute_{name},code=sm_{name}" for name in expected]


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        (["-O2"], ["found", "-O2"]),
        (["-arch=sm_80"], ["-arch=sm_80"]),
        ([NATIVE], [NATIVE]),
        (["--gpu-architecture", "sm_90a"], ["-gencode=arch=compute_90a,code=sm_90a"]),
        (["-gencode", "arch=compute_80,code=sm_80"], ["-gencode", "arch=compute_80,code=sm_80"]),
    ],
)
def test_a_users_own_choice_wins(flags, expected):
    assert resolved(["nvcc", NATIVE, *flags], lambda: ["found"]) == ["nvcc", *expected]


@pytest.mark.skipif(not shutil.which("nvcc"), reason="needs nvcc")
def test_wgmma_builds_for_sm_90a(project):
    path = project.write(
        "k.cu", '__global__ void k() { asm volatile("wgmma.fence.sync.aligned;"); }'
    )
    product = Compiler("any").build(UserSource(path, project.folder, ("-arch=sm_90a",), {}))
    assert b"sm_90a" in product.library.read_bytes()

"""What a user of the hip back end sees, as far as that needs no AMD GPU."""

import ctypes
import importlib
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

import kernelmark
from kernelmark.backends.gpu.hip import HipBackend
from kernelmark.backends.interop import ARRAY_KINDS, SOURCE_BACKENDS
from kernelmark.build.compiler import Compiler
from kernelmark.kernels import launch
from kernelmark.kernels.libraries import CupyLibrary
from kernelmark.model.errors import Unavailable
from kernelmark.model.kernel import Native, UserSource
from kernelmark.ops.built_in import OPERATIONS
from kernelmark.system.hip_build import AMD_BUILD, HIP_BUILD

EXAMPLE = Path(__file__).parents[2] / "examples/hip"

needs_hip = pytest.mark.skipif(not HIP_BUILD, reason="needs a build with KERNELMARK_HIP")
needs_amd = pytest.mark.skipif(not AMD_BUILD, reason="needs a build with KERNELMARK_HIP=amd")
without_gpu = pytest.mark.skipif(
    any(Path(node).exists() for node in ("/dev/kfd", "/dev/nvidiactl")),
    reason="needs a machine with no GPU",
)


def pretend_cupy(monkeypatch, is_hip):
    cuda = SimpleNamespace(runtime=SimpleNamespace(is_hip=is_hip), get_current_stream=None)
    monkeypatch.setitem(sys.modules, "cupy", SimpleNamespace(cuda=cuda, __version__="14"))


def pretend_amd_gpu(monkeypatch, target):
    sizes = {"cache_bytes": 4 << 20, "free_bytes": 1 << 30}
    versions = dict.fromkeys(("runtime_version", "driver_version"), 60443484)
    device = {"name": "AMD Instinct", "target": target, **sizes, **versions}
    monkeypatch.setattr("kernelmark._hip.describe_device", lambda: device)


@without_gpu
def test_the_obstacle_is_named_with_its_remedy(project):
    words = f"an {HipBackend.maker} GPU" if HIP_BUILD else "KERNELMARK_HIP=amd"
    assert words in " ".join(project.bench("info").stdout.partition("hip back end")[2].split())
    suite = project.suite(op="relu", params={"n": 8}, kernels=["cpu.tuned", "hip.tuned"])
    assert project.bench("run", suite, "--json", "out.json").returncode == 0
    assert [words in skip["message"] for skip in project.report()["skipped"]] == [True]
    assert project.bench("run", suite, "--require", "hip").returncode == 1


@needs_hip
def test_the_module_has_every_kernel():
    built = importlib.import_module("kernelmark._hip").KERNELS
    assert {key for key in built if key[0] in OPERATIONS} == {
        (kernel.code.op, kernel.code.variant)
        for op in OPERATIONS.values()
        for kernel in op.kernels
        if kernel.backend == "hip" and isinstance(kernel.code, Native)
    }
    assert all(isinstance(address, int) for address in built.values())


@needs_hip
def test_a_hip_file_compiles_without_a_gpu(project):
    library = (
        Compiler("no GPU")
        .build(UserSource(EXAMPLE / "relu.hip", EXAMPLE, (), {"BLOCK": 64}))
        .library
    )
    assert ctypes.CDLL(str(library)).kernelmark_kernel
    for target in AMD_BUILD.architectures if AMD_BUILD else ():
        assert f"amdhsa--{target}".encode() in library.read_bytes()


@pytest.mark.gpu(backend="hip")
def test_the_example(project):
    report = kernelmark.run(EXAMPLE / "suite.yaml", min_time="5ms")
    assert (report["failed"], report["skipped"]) == ([], [])
    assert [row["kernel"] for row in report["benchmarks"] if "label" not in row].count("mine") == 2


def test_users_gpu_kernels_go_to_hip_in_a_build_for_amd():
    homes = {SOURCE_BACKENDS[".hip"], *(ARRAY_KINDS[k].backend for k in ("cupy", "torch.cuda"))}
    assert homes == {"hip" if AMD_BUILD else "cuda"}


@pytest.mark.parametrize("is_hip", [False, True])
def test_an_array_gets_only_kernels_for_its_own_gpu(monkeypatch, is_hip):
    pretend_cupy(monkeypatch, is_hip)
    home = CupyLibrary().gpu_backend
    if HIP_BUILD and is_hip == bool(AMD_BUILD):
        tuned = importlib.import_module("kernelmark._hip").KERNELS["relu", "tuned"]
        assert launch._find_kernel("relu", None if is_hip else "hip.tuned", home)[1] == tuned
    else:
        with pytest.raises(RuntimeError, match="KERNELMARK_HIP"):
            launch._find_kernel("relu", "hip.tuned", home)


@needs_amd
def test_an_amd_gpu_needs_code_for_it_and_cupy_for_rocm(monkeypatch):
    pretend_amd_gpu(monkeypatch, "gfx803")
    with pytest.raises(Unavailable, match="HIPARCHS=gfx803"):
        HipBackend()
    pretend_amd_gpu(monkeypatch, f"{AMD_BUILD.architectures[0]}:sramecc+:xnack-")
    pretend_cupy(monkeypatch, is_hip=False)
    with pytest.raises(Unavailable, match=r"not for AMD GPUs.*ROCm 6\.4"):
        HipBackend()
    pretend_cupy(monkeypatch, is_hip=True)
    assert HipBackend().inventory.facts["runtime"] == "6.4"

"""The `device` key."""

import pytest

import kernelmark
from kernelmark.backends import devices
from kernelmark.model.errors import UsageError
from specs import load_suites

RELU = {"op": "relu", "params": {"n": 8}}


def cases(project, **keys):
    return [c for group in load_suites(project.suite(**RELU, **keys)).groups for c in group.cases]


def test_devices_are_an_axis_for_all_but_the_cpu(project):
    found = cases(project, kernels=["cpu.tuned", "cuda.tuned"], device=[1, "01", "H100", 4090])
    assert [case.name for case in found] == [
        "s/cpu.tuned/n:8/dtype:fp32/threads:1",
        "s/cuda.tuned/n:8/dtype:fp32/device:1/threads:1",
        "s/cuda.tuned/n:8/dtype:fp32/device:h100/threads:1",
        "s/cuda.tuned/n:8/dtype:fp32/device:4090/threads:1",
    ]


def test_the_baseline_is_on_the_same_device(project):
    kernels = ["cpu.tuned", "cuda.f32", "cuda.tuned"]
    found = cases(project, kernels=kernels, device=[0, 1], baseline="cuda.f32")
    first, second = (f"s/cuda.f32/n:8/dtype:fp32/device:{index}/threads:1" for index in (0, 1))
    assert [case.baseline for case in found] == [first, first, second, second, first]


@pytest.mark.parametrize("device", [-1, 0.5, "a/b", "", [], {"a": 1}])
def test_a_bad_device_is_refused(project, device):
    with pytest.raises(UsageError, match=r"suites\.yaml:1: .*device"):
        cases(project, device=device)


@pytest.mark.parametrize(
    ("device", "index"), [(0, 0), (2, 2), (3, None), ("h100", 1), ("4090", 0), ("a100", None)]
)
def test_the_first_device_that_fits_is_chosen(device, index):
    assert devices.find(device, ["RTX 4090", "NVIDIA H100", "NVIDIA H100"]) == index


def test_an_index_counts_among_the_visible_gpus(monkeypatch):
    for name in ("CUDA_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES"):
        monkeypatch.delenv(name, raising=False)
    assert devices.only_gpu(1) == {"CUDA_VISIBLE_DEVICES": "1"}
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "3,5")
    assert devices.only_gpu(1) == {"CUDA_VISIBLE_DEVICES": "5"}
    monkeypatch.setenv("HIP_VISIBLE_DEVICES", "7,2")
    assert devices.only_gpu(1)["HIP_VISIBLE_DEVICES"] == "2"


def test_a_missing_device_is_a_skip(project):
    suite = project.suite(**RELU, kernels=["cpu.tuned", "cuda.tuned"], device=99)
    report = kernelmark.run(suite, dry_run=True)
    assert [row["kernel"] for row in report["benchmarks"]] == ["cpu.tuned"]
    assert [skip["kernel"] for skip in report["skipped"]] == ["cuda.tuned"]


@pytest.mark.gpu
def test_a_gpu_is_chosen_by_index_or_name(project):
    suite = project.suite(**RELU, kernels="cuda.tuned", device=[0, "nvidia", "abacus"])
    report = kernelmark.run(suite, dry_run=True)
    assert [row["params"]["device"] for row in report["benchmarks"]] == [0, "nvidia"]
    assert report["benchmarks"][0]["device_model"] == report["context"]["cuda_0_model"]
    assert "has no device 'abacus'; it has 0: NVIDIA" in report["skipped"][0]["message"]

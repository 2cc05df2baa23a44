import random
from pathlib import Path

import pytest
from offloading import FLOATS, assert_passed, is_tested, odd_op, require, verify

from kernelmark.backends.offload import opencl_kernels
from kernelmark.ops.sum import OPENCL_LADDER, WORK_GROUP_SIZES

POCL = Path("/etc/OpenCL/vendors/pocl.icd")
RELU = {"op": "relu", "params": {"n": 1000}, "kernels": "opencl.tuned"}


def test_every_sum_at_ragged_sizes(project):
    # Around one group and two, and past what two passes can take at the largest size.
    sizes = [1, 63, 64, 65, 129, 1023, 1025, 2049, 100_003, 2**22 + 1]
    assert_passed(report := verify(project, "opencl", "sum", {"n": sizes, "data": "normal"}))
    ran = {(row["kernel"], row["params"].get("work_group")) for row in report["benchmarks"]}
    ladder = {(f"opencl.{rung}", size) for rung in OPENCL_LADDER for size in WORK_GROUP_SIZES}
    assert len(ladder) == 40
    assert ran == ladder | {("opencl.tuned", None)}


@pytest.mark.parametrize(
    ("op", "params"), [("sum", {"data": "cancelling"}), ("relu", {"dtype": FLOATS})]
)
def test_tuned_at_random_sizes(project, op, params):
    rng = random.Random(3)
    sizes = [*range(1, 35), *(int(2 ** rng.uniform(5, 21)) for _ in range(20))]
    assert_passed(verify(project, "opencl", op, {"n": sizes} | params, "tuned"))


def test_relu_keeps_nan(project):
    assert_passed(verify(project, "opencl", odd_op("SpecialRelu"), {"n": 1003, "dtype": FLOATS}))


def test_a_subnormal_total_is_widened_exactly(project):
    report = verify(project, "opencl", odd_op("SubnormalSum"), {"n": 1001}, "sequential")
    assert_passed(report)
    assert {row["relative_error"] for row in report["benchmarks"]} == {0}


def test_a_device_without_float64_has_the_ladder_alone():
    target = opencl_kernels.Target(False, 8, 1024, has_float64=False, cache_bytes=0)
    kernels = opencl_kernels.kernels_for(target).items()
    obstacles = {key: plan for key, plan in kernels if isinstance(plan, str)}
    assert obstacles == {("sum", "tuned"): "the device has no float64"}


@pytest.fixture
def on_pocl(project, monkeypatch):
    """Runs a suite with no driver but PoCL, loaded `copies` times."""
    require("opencl")
    if not (POCL.exists() or is_tested("opencl")):
        pytest.skip("needs pocl-opencl-icd")
    monkeypatch.delenv("OCL_ICD_FILENAMES", raising=False)

    def run(suite, copies=1, **variables):
        vendors = project.write("vendors/none", "").parent
        for copy in range(copies):
            project.write(f"vendors/{copy}.icd", POCL.read_text())
        variables |= {"OCL_ICD_VENDORS": str(vendors)}
        return project.bench("run", suite, "--dry-run", "--json", "out.json", **variables)

    return run


def test_each_device_runs_once_by_default(project, on_pocl):
    assert on_pocl(project.suite(**RELU), copies=2, POCL_DEVICES="basic pthread").returncode == 0
    rows = project.report()["benchmarks"]
    names = [f"s/opencl.tuned/n:1000/dtype:fp32/device:{index}/threads:1" for index in (0, 1)]
    assert [row["name"] for row in rows] == names
    assert rows[0]["device_model"] != rows[1]["device_model"]


def test_a_device_is_chosen_by_name(project, on_pocl):
    assert (
        on_pocl(project.suite(**RELU, device="Basic"), POCL_DEVICES="pthread basic").returncode == 0
    )
    (row,) = project.report()["benchmarks"]
    assert row["device_model"].startswith("basic")


def test_too_large_a_work_group_is_a_skip(project, on_pocl):
    suite = project.suite(op="sum", params={"n": 5000}, kernels=["opencl.brent", "opencl.tuned"])
    assert on_pocl(suite, POCL_MAX_WORK_GROUP_SIZE="256").returncode == 0
    report = project.report()
    assert [row["params"].get("work_group") for row in report["benchmarks"]] == [64, 128, 256, None]
    messages = [skip["message"] for skip in report["skipped"]]
    assert messages == ["the device's work-groups have at most 256 items"] * 2


def test_no_driver_is_a_skip_with_the_remedy(project, on_pocl):
    done = on_pocl(project.suite(**RELU), copies=0)
    assert done.returncode == 2
    assert "no OpenCL device; install" in done.stderr

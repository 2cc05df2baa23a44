"""What holds for each of the opencl, sycl and omp back ends."""

import random

import pytest
from offloading import (
    ALL_FORMATS,
    FLOATS,
    assert_passed,
    is_tested,
    odd_op,
    require,
    run_on_device,
    verify,
)

import kernelmark
from kernelmark.ops.built_in import OPERATIONS
from places import inventory

SWIGLU = "swiglu", {"rows": 37, "dim": 203, "input": "mxfp8", "output": "mxfp4", "bias": "fp16"}
SAMPLES = {"opencl": ("relu", {"n": 100_003, "dtype": "bf16"}), "sycl": SWIGLU, "omp": SWIGLU}
each_backend = pytest.mark.parametrize("name", SAMPLES)
with_swiglu = pytest.mark.parametrize("name", ["sycl", "omp"])


@each_backend
def test_python_and_the_device_list_the_same_kernels(name):
    require(name)
    kernels = (k for op in OPERATIONS.values() for k in op.kernels if k.backend == name)
    declared = {(kernel.code.op, kernel.code.variant) for kernel in kernels}
    assert declared == {key for key in inventory(name).natives if key[0] in OPERATIONS}


@each_backend
@pytest.mark.parametrize("cache", ["hot", "cold"])
def test_a_timed_run_has_a_limit(project, name, cache):
    require(name)
    op, params = SAMPLES[name]
    suite = project.suite(op=op, params=params, kernels=f"{name}.tuned", cache=cache, device=0)
    assert_passed(report := kernelmark.run(suite, require=name))
    (row,) = report["benchmarks"]
    assert (row["cache"], row["params"]["device"]) == (cache, 0)
    assert row["limit_fraction"] > 0
    assert row["device_model"] == report["context"][f"{name}_0_model"]


@each_backend
def test_the_limit_kernels_write_every_byte_and_no_more(name):
    run_on_device(name, "limits_write_every_byte")


@each_backend
def test_indices_have_64_bits(name):
    require(name)
    if not is_tested(name):
        pytest.skip(f"takes up to 8 GiB; `scripts/toolchains {name}` runs it")
    run_on_device(name, "indices_have_64_bits")


@each_backend
def test_faults_on_the_device_reach_the_judge(project, name):
    op, params = SAMPLES[name]
    params = params | {"fault": ["overrun", "shortfall"]}
    report = verify(project, name, odd_op(f"Lying{op.title()}"), params, "tuned")
    overrun, shortfall = report["failed"]
    assert (overrun["status"], shortfall["status"]) == ("wrong", "wrong")
    assert overrun["message"] == "wrote past the end of its output"


@each_backend
def test_a_missing_device_is_skipped_with_those_that_there_are(project, name):
    report = verify(project, name, *SAMPLES[name], "tuned", device=[0, 99, "abacus"])
    model = report["benchmarks"][0]["device_model"]
    assert [skip["message"].partition(model)[0] for skip in report["skipped"]] == [
        f"{name} has no device 99; it has 0: ",
        f"{name} has no device 'abacus'; it has 0: ",
    ]


@with_swiglu
def test_swiglu_in_all_formats(project, name):
    params = {"rows": 5, "dim": [33, 104], **ALL_FORMATS, "bias": ["none", "bf16"]}
    assert_passed(report := verify(project, name, "swiglu", params))
    assert {f"{name}.plain", f"{name}.tuned"} <= {row["kernel"] for row in report["benchmarks"]}


@with_swiglu
def test_swiglu_at_random_shapes(project, name):
    rng = random.Random(7)
    cases = [
        {
            "rows": rng.randint(1, 70),
            "dim": rng.choice([1, 2, 8, 16, 32]) * rng.randint(1, rng.choice([5, 300])),
            "bias": rng.choice(["none", *FLOATS]),
            "scale_rounding": rng.choice(["floor", "ceil"]),
            **{side: rng.choice(formats) for side, formats in ALL_FORMATS.items()},
            **rng.choice([{}, {"alpha": 0.5, "limit": 3.3}, {"alpha": 9, "limit": 100}]),
        }
        for _ in range(60)
    ]
    assert_passed(verify(project, name, "swiglu", {}, cases=cases))


@with_swiglu
def test_swiglu_on_nan_infinity_and_very_negative_gates(project, name):
    params = {"rows": 16, "dim": [99, 256], "input": "fp32", "output": ALL_FORMATS["output"]}
    assert_passed(verify(project, name, odd_op("SpecialSwiglu"), params))

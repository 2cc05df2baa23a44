"""Every kernel of every operation, through the runner and its guards."""

import pytest

import kernelmark
from kernelmark.model.kernel import Native
from kernelmark.ops.built_in import OPERATIONS
from places import inventory

FLOATS = ["fp32", "fp16", "bf16"]
RAGGED = {
    "sum": {"n": [1, 100_003], "data": ["ones", "uniform", "normal", "cancelling"]},
    "relu": {"n": [1, 100_003], "dtype": FLOATS},
    "bf16_math": {"n": [1, 100_003], "fn": ["fabs", "fmin", "fmax", "fma"]},
    "wave_prefix": {
        "n": [1, 5003],
        "fn": ["min", "max"],
        "mode": ["inclusive", "exclusive"],
        "dtype": ["int8", "uint16", "uint64", "fp16", "fp32"],
        "components": [1, 3],
        "masks": ["full", "split", "scattered"],
    },
    "swiglu": {
        "rows": 5,
        "dim": [33, 96],
        "input": [*FLOATS, "fp8", "fp4", "mxfp8", "mxfp4"],
        "output": [*FLOATS, "fp8", "mxfp4"],
        "bias": ["none", "bf16"],
    },
}


def assert_passed(report):
    assert not report["failed"], "{name}: {message}".format(**report["failed"][0])


@pytest.mark.parametrize("op", OPERATIONS)
def test_every_kernel_passes(project, op, backend):
    suite = project.suite(op=op, params=RAGGED[op], threads=[1, 2], cache="hot")
    # torch.compile takes seconds for each shape, and has a test of its own.
    report = kernelmark.run(suite, filter=rf"/{backend}\.(?!torch_compile)", dry_run=True)
    assert_passed(report)
    ran = {row["kernel"] for row in report["benchmarks"] + report["skipped"]}
    declared = {kernel.name for kernel in OPERATIONS[op].kernels if kernel.backend == backend}
    assert ran == declared - {"cuda.torch_compile"}


@pytest.mark.parametrize("op", OPERATIONS)
@pytest.mark.parametrize("cache", ["hot", "cold"])
def test_the_limit_runs_on_ragged_buffers_and_harms_nothing(project, op, backend, cache):
    params = {
        name: axis[-1] if isinstance(axis, list) else axis for name, axis in RAGGED[op].items()
    }
    suite = project.suite(op=op, params=params, kernels=f"{backend}.tuned", threads=2, cache=cache)
    assert_passed(report := kernelmark.run(suite))
    (row,) = report["benchmarks"]
    assert row["cache"] == cache
    assert row["limit_fraction"] > 0


def test_python_and_the_native_module_list_the_same_kernels(backend):
    declared = {
        (kernel.code.op, kernel.code.variant)
        for op in OPERATIONS.values()
        for kernel in op.kernels
        if kernel.backend == backend and isinstance(kernel.code, Native)
    }
    assert declared == {key for key in inventory(backend).natives if key[0] in OPERATIONS}


@pytest.mark.parametrize(
    "params", [{"scale_rounding": "ceil"}, {"alpha": 0.5, "limit": 3.3}, {"alpha": 9, "limit": 100}]
)
def test_swiglu_with_other_constants(project, backend, params):
    formats = {
        "input": ["fp16", "fp8", "mxfp4"],
        "output": ["fp32", "fp8", "mxfp4"],
        "bias": "fp32",
    }
    suite = project.suite(
        op="swiglu", params={"rows": 64, "dim": 200} | formats | params, cache="hot"
    )
    report = kernelmark.run(suite, filter=rf"/{backend}\.(?!torch_compile)", dry_run=True)
    assert_passed(report)


@pytest.mark.gpu
def test_torch_compile_is_captured_and_right(project):
    pytest.importorskip("torch")
    params = {"rows": 64, "dim": 200, "input": "mxfp4", "output": "mxfp4", "bias": "fp16"}
    report = kernelmark.run(project.suite(op="swiglu", params=params, kernels="cuda.torch_compile"))
    assert_passed(report)
    assert "label" not in report["benchmarks"][0]

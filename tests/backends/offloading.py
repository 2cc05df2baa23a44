"""What the tests of the opencl, sycl and omp back ends share."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import kernelmark
from kernelmark.worker.pool import variables_for
from places import inventory

HERE = Path(__file__).parent
FLOATS = ["fp32", "fp16", "bf16"]
ALL_FORMATS = {
    "input": [*FLOATS, "fp8", "fp4", "mxfp8", "mxfp4"],
    "output": [*FLOATS, "fp8", "mxfp4"],
}


def is_tested(backend):
    """Whether scripts/toolchains has just installed it."""
    return backend in os.environ.get("KERNELMARK_TESTED", "").split(",")


def require(backend):
    if obstacle := inventory(backend).unavailable:
        (pytest.fail if is_tested(backend) else pytest.skip)(obstacle)


def odd_op(name):
    return f"{HERE / 'odd_ops.py'}:{name}"


def verify(project, backend, op, params, kernels="*", **keys):
    """The report of a dry run on the first device."""
    require(backend)
    keys = {"kernels": f"{backend}.{kernels}", "cache": "hot", "device": 0} | keys
    return kernelmark.run(project.suite(op=op, params=params, **keys), dry_run=True)


def assert_passed(report):
    assert not report["failed"], "{name}: {message}".format(**report["failed"][0])


def run_on_device(backend, check):
    """Runs a function of on_device.py in the environment that the back end's workers have."""
    require(backend)
    done = subprocess.run(
        [sys.executable, HERE / "on_device.py", backend, check],
        env=os.environ | variables_for(backend, None),
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr

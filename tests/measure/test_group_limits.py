"""The memory and arithmetic limits, and which of them a row reports."""

import importlib.util
import random
from types import SimpleNamespace

import numpy as np
import pytest

import kernelmark
from kernelmark import _core
from kernelmark.backends.arithmetic import LibraryProduct, Loop
from kernelmark.backends.cpu.backend import CpuBackend
from kernelmark.backends.timer import Sample
from kernelmark.measure import group_limits
from kernelmark.measure.contender import Contender
from kernelmark.measure.sampler import Sampler
from kernelmark.model.case import Settings
from kernelmark.model.errors import CaseFailed
from kernelmark.model.signature import Signature, Tensor
from kernelmark.worker.group_workers import GroupWorkers

needs_torch = pytest.mark.skipif(not importlib.util.find_spec("torch"), reason="needs torch")

CODE = """
import numpy as np
from kernelmark import ArrayOperation, Tensor

def double(x): return x + x

class Fill(ArrayOperation):
    n: int
    def inputs(self): return []
    def outputs(self): return [Tensor(np.float32, (self.n,))]
    def exact(self, xp): return xp.full(self.n, 3.0)
    def bound(self, xp, exact): return 0

def fill(out): out.fill(3)
"""


def rows_of(project, dtype="fp32", **keys):
    project.write("k.py", CODE)
    keys = {"reference": "k.py:double", "inputs": {"x": f"{dtype}[100000]"}} | keys
    report = kernelmark.run(project.suite(retry_time=0, **keys))
    assert not report["failed"]
    return report["benchmarks"]


class Steady(Contender):
    """Stands for any kernel. A limit kernel's call takes the seconds that its address says."""

    def __init__(self, seconds):
        super().__init__()
        self._seconds = seconds

    def run(self, calls):
        if self._seconds < 0:
            raise CaseFailed("error", "Traceback:\nRuntimeError: no kernel image")
        return Sample(calls, calls * self._seconds, 0.0)


def simulated(monkeypatch, memory_seconds, loops, flops, kernels):
    def limit_kernel(workers, code, threads):
        return Steady(code.address if isinstance(code, Loop) else memory_seconds)

    monkeypatch.setattr(group_limits, "LimitContender", limit_kernel)
    signature = Signature({"x": Tensor("fp32", 1)}, traffic={"x": 4}, flops=flops)
    workers = SimpleNamespace(
        group=SimpleNamespace(op=SimpleNamespace(signature=signature)),
        inventory=SimpleNamespace(natives={("read_limit", "a"): 1, ("read_limit", "b"): 1}),
        arithmetic_loops=lambda: loops,
        backend=SimpleNamespace(product_libraries=()),
    )
    sampler = Sampler(Settings(), CpuBackend)
    limits = group_limits.GroupLimits(workers, sampler)
    contenders = [Steady(seconds) for seconds in kernels.values()]
    for contender, rounding in zip(contenders, kernels, strict=True):
        limits.add(contender, 1, rounding)
    sampler.run(contenders)
    return limits.fractions(contenders)


@pytest.mark.parametrize("seed", range(20))
def test_each_fraction_is_the_limits_time_for_the_work_over_the_kernels(monkeypatch, seed):
    rng = random.Random(seed)
    memory, compute, plain, quick = (10 ** rng.uniform(-5, -3) for _ in range(4))
    loops = [
        Loop("fp32", "slow", 1e-4, 1e9 * 1e-4 / compute / 2),
        Loop("fp32", "best", 3e-4, 1e9 * 3e-4 / compute),
        Loop("tf32", "tensor", 1e-4, 8e9 * 1e-4 / compute),
    ]
    found = simulated(monkeypatch, memory, loops, 10**9, {"reference": plain, "tf32": quick})
    assert [f.memory.value for f in found] == pytest.approx([memory / plain, memory / quick])
    assert [f.compute.value for f in found] == pytest.approx([compute / plain, compute / 8 / quick])
    assert [f.peak.kernel.name for f in found] == ["best", "tensor"]


@pytest.mark.parametrize(
    ("loops", "reason"),
    [
        ([Loop("fp32", "FMA", -1, 1)], "fp32 limit (FMA) failed: RuntimeError: no kernel image"),
        ([Loop("fp32", "narrower", 1e-4, 1), Loop("fp32", "", 0, 0)], "no fp32 limit kernel"),
        ([], "no fp32 limit kernel"),
    ],
)
def test_a_missing_or_failing_limit_kernel_gives_a_reason(monkeypatch, loops, reason):
    (found,) = simulated(monkeypatch, 1e-4, loops, 100, {"reference": 1e-3})
    assert found.compute is None
    assert reason in found.peak.reason


def test_a_kernel_past_the_peak_is_told_so_and_passes(project):
    held = {"name": "held", "python": "k.py:double", "rounding": "bf16"}
    rows = rows_of(project, flops="10**15", kernels=[held], repetitions=2)
    medians = [row for row in rows if row.get("aggregate_name") == "median"]
    assert [row["peak_format"] for row in medians] == ["fp32", "bf16"]
    for row in (*medians, *(row for row in rows if row["run_type"] == "iteration")):
        assert row["limit_kind"] == "compute"
        assert "fewer FLOPs than are counted" in row["limit_note"]
        assert not any("beat the limit" in warning for warning in row["warnings"])
    first = rows[0]
    share = first["flops_per_second"] / first["peak_flops_per_second"]
    assert first["limit_fraction"] == pytest.approx(share)
    assert not any("limit_kind" in row for row in rows if row.get("aggregate_name") == "stddev")


def test_memory_binds_where_there_is_little_arithmetic(project):
    (row,) = rows_of(project, "fp64", flops=1)
    assert (row["limit_kind"], row["peak_format"]) == ("memory", "fp64")
    share = row["bytes_per_second"] / row["peak_bytes_per_second"]
    assert row["limit_fraction"] == pytest.approx(share)


def test_a_type_with_no_arithmetic_limit_leaves_it_blank(project):
    (row,) = rows_of(project, "int32", flops=1000)
    assert (row["limit_fraction"], row.get("limit_kind")) == (None, None)
    assert "no arithmetic limit" in row["limit_note"]


@pytest.mark.parametrize("dtype", ["fp32", pytest.param("bf16", marks=needs_torch)])
def test_a_library_stands_in_where_there_is_no_loop(project, monkeypatch, dtype):
    monkeypatch.setattr(GroupWorkers, "arithmetic_loops", lambda workers: [])
    (row,) = rows_of(project, dtype, flops="10**15")
    assert row["peak_kernel"] == f"{'numpy' if dtype == 'fp32' else 'torch'}'s matrix product"
    assert "a library stands in" in row["limit_note"]


@needs_torch
@pytest.mark.parametrize("format", ["fp64", "tf32", "fp16", "int8"])
def test_a_librarys_product_does_the_flops_that_it_claims(monkeypatch, format):
    from kernelmark.ops.reference.flop_count import counting

    monkeypatch.setattr("kernelmark.backends.arithmetic._SIZE_FOR_ONE_THREAD", 32)
    product = LibraryProduct(format, "torch")
    with counting() as flops:
        product.entry([], threads=3).function()
    assert flops.total() == product.total_flops(threads=3)


def test_an_operation_that_only_writes_has_a_limit(project, backend):
    project.write("k.py", CODE)
    kernel = {"name": "fill", "python": "k.py:fill", "arrays": "numpy"}
    if backend != "cpu":
        kernel["arrays"] = "cupy"
    suite = project.suite(op="k.py:Fill", params={"n": 10_001}, kernels=[kernel])
    (row,) = kernelmark.run(suite)["benchmarks"]
    assert (row["limit_kind"], row["limit_fraction"] > 0) == ("memory", True)


@pytest.mark.parametrize("seed", range(8))
def test_the_write_limit_writes_every_byte_and_no_more(seed):
    rng = random.Random(seed)
    sizes = [rng.randrange(1, 1 << rng.randrange(1, 18)) for _ in range(2)]
    variants = [address for (op, _), address in _core.KERNELS.items() if op == "write_limit"]
    assert variants
    for address in variants:
        arenas = [np.zeros(size + 256, np.uint8) for size in sizes]
        starts = [64 + -arena.ctypes.data % 64 for arena in arenas]
        outputs = tuple(a.ctypes.data + start for a, start in zip(arenas, starts, strict=True))
        _core.call(address, (), outputs, (0, 0, 0, 0, *sizes), (), rng.choice([1, 2, 3]))
        for arena, start, size in zip(arenas, starts, sizes, strict=True):
            assert np.array_equal(np.flatnonzero(arena), np.arange(start, start + size))


@pytest.mark.gpu
@pytest.mark.parametrize(
    ("dtype", "rounding"),
    [("fp64", "fp64"), ("fp32", "fp32"), ("fp32", "tf32"), ("fp32", "bf16"), ("fp16", "fp16")],
)
def test_a_gpu_has_each_arithmetic_limit(project, dtype, rounding):
    kernel = {"name": "held", "python": "k.py:double"}
    kernel |= {"rounding": rounding} if rounding != dtype else {}
    row = rows_of(project, dtype, arrays="cupy", flops="10**15", kernels=[kernel])[-1]
    assert (row.get("limit_kind"), row.get("peak_format")) == ("compute", rounding), row
    # An empty loop would take no time.
    assert row["peak_flops_per_second"] < 2e16


@pytest.mark.gpu
def test_every_gpu_loop_launches():
    import cupy

    from kernelmark import _cuda

    scratch = cupy.zeros(4, np.int32)
    loops = [loop for loop in map(Loop._make, _cuda.arithmetic_loops()) if loop.address]
    assert {"fp32", "fp64"} <= {loop.format for loop in loops}
    for loop in loops:
        _cuda.call(loop.address, (), (), (), (), scratch.device.id, 0, scratch.data.ptr)
        _cuda.synchronize()

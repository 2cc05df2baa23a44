"""The threads and the buffers that a kernel is given."""

import json

import pytest

import kernelmark
from kernelmark.system import machine

SPY = """
import json, os, pathlib, sys
seen = []
def note(fact):
    if fact not in seen:
        seen.append(fact)
        with pathlib.Path(__file__).with_name("seen").open("a") as log:
            print(json.dumps(fact), file=log)

def threads(x):
    cpus = set().union(*(os.sched_getaffinity(int(t)) for t in os.listdir("/proc/self/task")))
    note([len(cpus), sys.modules["torch"].get_num_threads()])
    return x.sum()

def numba_threads(x):
    import numba
    note([numba.get_num_threads()])
    return x.sum()

def blas_threads(x):
    import threadpoolctl
    if not seen:
        note([pool["num_threads"] for pool in threadpoolctl.threadpool_info()])
    return x.sum()

def buffers(x, out):
    note([x.ctypes.data, out.ctypes.data])
    out[...] = x.clip(0)
"""


def spy(project, function, arrays="numpy", **keys):
    project.write("spy.py", SPY)
    kernels = [{"name": "spy", "python": f"spy.py:{function}", "arrays": arrays}]
    assert kernelmark.run(project.suite(kernels=kernels, **keys))["failed"] == []
    lines = (project.folder / "seen").read_text().splitlines()
    (project.folder / "seen").unlink()
    return list(map(json.loads, lines))


@pytest.mark.skipif(machine.max_threads() < 2, reason="needs two CPUs")
def test_threads_bound_the_cpus_and_the_librarys_pool(project, monkeypatch):
    pytest.importorskip("torch")
    monkeypatch.setenv("OMP_PROC_BIND", "true")
    seen = spy(project, "threads", "torch", op="sum", params={"n": 100}, threads=[1, 2])
    assert sorted(seen) == [[1, 1], [2, 2]]


@pytest.mark.skipif(machine.max_threads() < 2, reason="needs two CPUs")
@pytest.mark.parametrize("function", ["numba_threads", "blas_threads"])
def test_other_libraries_pools_follow_threads(project, monkeypatch, function):
    monkeypatch.setenv("NUMBA_NUM_THREADS", "7")
    seen = spy(project, function, op="sum", params={"n": 100}, threads=[1, 2])
    assert [set(sizes) for sizes in seen] == [{1}, {2}]


def test_cold_buffers_rotate_through_four_times_the_cache_and_hot_ones_stay(project):
    keys = {"op": "relu", "params": {"n": "8MiB"}, "min_time": "300x"}
    cold = spy(project, "buffers", cache="cold", **keys)
    assert len(cold) * (16 << 20) >= 4 * machine.last_level_cache_bytes()
    assert len({address for pair in cold for address in pair}) == 2 * len(cold)
    assert len(spy(project, "buffers", **keys | {"min_time": "5x"})) == 1


def test_limits_of_control_groups(project, monkeypatch):
    monkeypatch.setattr(machine, "_MEMBERSHIPS", project.write("cgroup", "0::/jobs/mine\n"))
    monkeypatch.setattr(machine, "_CGROUPS", project.folder)
    project.write("jobs/cpu.max", "150000 100000")
    project.write("jobs/mine/cpu.max", "max 100000")
    project.write("jobs/memory.max", "5000000")
    project.write("jobs/memory.stat", "anon 1000000\nfile 3000000\n")
    assert machine.max_threads.__wrapped__() == 1
    assert machine.available_memory() == 4_000_000
    project.write("jobs/memory.high", "4000000")
    project.write("jobs/memory.stat", "anon 1000000\nfile 3000000\nshmem 500000\nshmem_thp 9\n")
    assert machine.available_memory() == 2_500_000

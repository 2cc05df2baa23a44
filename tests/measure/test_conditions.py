import subprocess
import sys
import time
from unittest import mock

import pytest

import kernelmark
from kernelmark.backends.gpu import health as gpu_health
from kernelmark.measure import conditions
from kernelmark.system import machine


def test_other_work_is_noted_with_its_remedy(project):
    suite = project.suite(op="sum", params={"n": 99}, kernels="cpu.tuned", min_time="400ms")
    hogs = [subprocess.Popen([sys.executable, "-c", "while 1: pass"]) for _ in machine.cpus()]
    try:
        done = project.bench("run", suite, "--json", "out.json")
    finally:
        for hog in hogs:
            hog.kill()
            hog.wait()
    assert conditions.LOAD in project.report()["benchmarks"][0]["warnings"]
    assert "Warning: other work" in done.stdout
    saved = project.folder / "out.json"
    assert any(conditions.LOAD in note for note in kernelmark.compare(saved, saved)["notes"])


def test_our_own_work_is_no_load_and_scaling_spares_the_gpu(monkeypatch):
    monkeypatch.setattr(machine, "busy_seconds", time.process_time)
    monkeypatch.setattr(machine, "scales_frequency", lambda: True)
    monkeypatch.setattr(conditions, "_SHORTEST_WATCH", 0)
    watch = conditions.Conditions(list, time.process_time)
    assert sum(range(5_000_000))
    assert watch.warnings(is_timed_on_host=True) == [conditions.SCALING]
    assert watch.warnings(is_timed_on_host=False) == []


@pytest.mark.gpu
def test_a_shared_gpu_is_noted(project):
    suite = project.suite(op="sum", params={"n": "1Mi"}, kernels="cuda.tuned")
    work = "import cupy\nx = cupy.ones(1 << 28)\nprint(flush=True)\nwhile 1: x += 1"
    with subprocess.Popen([sys.executable, "-c", work], stdout=subprocess.PIPE) as hog:
        try:
            hog.stdout.readline()
            (row,) = kernelmark.run(suite, min_time="200ms")["benchmarks"]
        finally:
            hog.kill()
    assert gpu_health.BUSY in row["warnings"]


@pytest.mark.parametrize(("call", "missing"), [("Event", "Throttle"), ("Throttle", "Event")])
def test_throttling_is_named(monkeypatch, call, missing):
    nvml = mock.Mock(NVMLError=RuntimeError)
    getattr(nvml, f"nvmlDeviceGetCurrentClocks{missing}Reasons").side_effect = RuntimeError
    monkeypatch.setitem(sys.modules, "pynvml", nvml)
    health = gpu_health.GpuHealth(lambda: None, "0000:01:00.0")
    for reasons, causes in ((0x01, []), (0x04, ["its power"]), (0x24, ["its power", "heat"])):
        getattr(nvml, f"nvmlDeviceGetCurrentClocks{call}Reasons").return_value = reasons
        found = health.hazards()
        assert all(f"throttled by {c}" in text for c, text in zip(causes, found, strict=True))

import subprocess
import sys

import kernelmark
from kernelmark import machine
from kernelmark.backends.cpu import CpuBackend
from kernelmark.engine import conditions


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
    monkeypatch.setattr(machine, "busy_seconds", conditions._own_cpu_seconds)
    monkeypatch.setattr(machine, "scales_frequency", lambda: True)
    monkeypatch.setattr(conditions, "_SHORTEST_WATCH", 0)
    watch = conditions.Conditions(CpuBackend())
    assert sum(range(5_000_000))
    assert watch.warnings(is_timed_on_host=True) == [conditions.SCALING]
    assert watch.warnings(is_timed_on_host=False) == []

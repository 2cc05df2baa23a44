"""`bench run --explain`."""

import contextlib
import mmap
import shlex

import pytest

import kernelmark
from kernelmark.backends.cpu import counting

PYTHON = """
import os
import numpy as np

def double(x): return x + x
def into(x, out): np.add(x, x, out=out)
def shy(x):
    if "kernelmark_allocations" in os.environ.get("LD_PRELOAD", ""):
        os._exit(3)
    return x + x
"""
NATIVE = """
#include <vector>
void twice(int n, const float* x, float* out) {
  std::vector<double> wide(x, x + n);
  asm volatile("" : : "r"(wide.data()) : "memory");
  for (int i = 0; i < n; ++i) out[i] = 2 * wide[i];
}
"""
CUDA = """
__global__ void doubles(int n, const float* x, float* out) {
  __shared__ volatile float staged[128];
  const int i = blockIdx.x * 128 + threadIdx.x;
  if (i < n) staged[threadIdx.x] = x[i], out[i] = 2 * staged[threadIdx.x];
}
"""


def suite_of(project, kernels, **keys):
    project.write("k.py", PYTHON)
    keys |= {"params": {"n": 10}, "inputs": {"x": "fp32[n]"}, "kernels": kernels}
    return project.suite(reference="k.py:double", retry_time=0, **keys)


def test_allocations_are_counted_and_the_profile_command_runs_one_case(project):
    project.write("k.cpp", NATIVE)
    kernels = [{"name": name, "python": f"k.py:{name}"} for name in ("into", "shy")]
    kernels.append({"name": "c++", "source": "k.cpp", "call": "twice(n, x, out)"})
    suite = suite_of(project, kernels)
    done = project.bench("run", suite, "--explain", "--set", "n=50000", "--json", "out.json")
    assert done.returncode == 0, done.stdout
    found = {row["kernel"]: row["explanation"] for row in project.report()["benchmarks"]}
    allocated = [found[name]["allocated_bytes"] for name in ("reference", "into", "c++")]
    assert allocated == pytest.approx([200_000, 0, 400_000], abs=2000)
    assert "could not be explained" in found["shy"]["notes"][0]
    for name in ("cycles", "instructions"):
        assert name in found["into"].get("counters", ()) or name in found["into"]["notes"][0]
    command = found["c++"]["profile_command"]
    assert command in done.stdout
    assert command in project.bench("report", "out.json").stdout
    words = shlex.split(command)
    again = project.bench(*words[words.index("bench") + 1 : words.index("--min-time")], "--json=1")
    assert again.returncode == 0, again.stderr
    names = [row["name"] for row in project.report("1")["benchmarks"]]
    assert names == ["s/c++/n:50000/threads:1"]


def test_a_counter_gives_the_events_of_one_call(monkeypatch):
    """With page faults, which Linux counts even where it has no hardware counters."""
    monkeypatch.setattr(counting, "EVENTS", {"page_faults": (1, 2), "unheard_of": (1, 999)})
    monkeypatch.setattr(counting, "_named_threads", contextlib.nullcontext)

    def touch_pages():
        with mmap.mmap(-1, 200 * mmap.PAGESIZE) as pages:
            pages[:: mmap.PAGESIZE] = b"x" * 200

    with contextlib.ExitStack() as stack:
        counts = counting.Counts(stack)
        for _ in range(3):
            counts.add(touch_pages)
    found = counts.for_each_of(6)
    assert "unheard of" in " ".join(found.notes)
    if "page_faults" not in found.counters:
        pytest.skip(found.notes[0])
    assert 75 < found.counters["page_faults"] < 200


@pytest.mark.gpu
def test_a_gpus_launches_and_temporaries(project):
    project.write("k.cu", CUDA)
    call = "cudaMemsetAsync(out, 0, 4, stream), doubles<<<8, 128, 0, stream>>>(n, x, out)"
    suite = suite_of(project, [{"name": "own", "source": "k.cu", "call": call}], arrays="cupy")
    rows = kernelmark.run(suite, explain=True)["benchmarks"]
    reference, own = (row["explanation"] for row in rows)
    assert reference["peak_temporary_bytes"] == 512, reference
    assert [launch["name"][:8] for launch in reference["launches"]] == ["cupy_add"]
    memset, kernel = own["launches"]
    assert (memset["name"], kernel["name"][:8]) == ("memset", "doubles(")
    assert (kernel["grid"], kernel["block"]) == ([8, 1, 1], [128, 1, 1])
    assert (kernel["shared_bytes"] >= 512, kernel["local_bytes"], kernel["occupancy"]) == (1, 0, 1)
    assert own["profile_command"].startswith("ncu ")

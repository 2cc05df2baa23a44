"""Holds the GPU timer against CUPTI's kernel times, which torch's profiler collects."""

import statistics
import tempfile
from pathlib import Path

import torch

import kernelmark

SUITE = """
suites:
  relu: {op: relu, params: {n: %d, dtype: fp16}, kernels: cuda.tuned}
"""
ROTATED_BYTES = 512 << 20


def bench_microseconds(n: int) -> float:
    with tempfile.TemporaryDirectory() as folder:
        suite = Path(folder, "suite.yaml")
        suite.write_text(SUITE % n)
        return kernelmark.run(suite)["benchmarks"][0]["real_time"] / 1e3


def cupti_microseconds(n: int) -> float:
    slots = max(1, ROTATED_BYTES // (4 * n))
    inputs = torch.randn(slots, n, dtype=torch.float16, device="cuda")
    outputs = torch.empty_like(inputs)
    kernelmark.kernels.relu(inputs[0], out=outputs[0])
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        for call in range(max(slots, 32)):
            kernelmark.kernels.relu(inputs[call % slots], out=outputs[call % slots])
    graph.replay()
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        for _ in range(5):
            graph.replay()
        torch.cuda.synchronize()
    return statistics.median(e.device_time for e in profile.events() if "map_kernel" in e.name)


def main() -> None:
    print(f"{'fp16 ReLU of':>14} {'bench':>10} {'CUPTI':>10} {'difference':>10}")
    for n in (1 << 17, 1 << 19, 1 << 24, 1 << 28):
        ours, theirs = bench_microseconds(n), cupti_microseconds(n)
        print(f"{n:>14} {ours:>7.2f} us {theirs:>7.2f} us {ours / theirs - 1:>+10.1%}")


if __name__ == "__main__":
    main()

"""Holds the GPU timer against CUPTI's kernel times, which torch's profiler collects."""

from collections.abc import Callable

import torch

import kernelmark

ROTATED_BYTES = 512 << 20
REPLAYS = 5


def cupti_microseconds(call: Callable[[int], object], slots: int) -> float:
    """The device time of `call(slot)`, in a graph that visits every slot."""
    calls = max(slots, 32)
    call(0)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        for index in range(calls):
            call(index % slots)
    graph.replay()
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        for _ in range(REPLAYS):
            graph.replay()
        torch.cuda.synchronize()
    kernels = [e for e in profile.events() if e.device_type == torch.autograd.DeviceType.CUDA]
    return sum(event.device_time for event in kernels) / calls / REPLAYS


def built_in_relu(n: int) -> tuple[float, float]:
    suite = {"op": "relu", "params": {"n": n, "dtype": "fp16"}, "kernels": "cuda.tuned"}
    [row] = kernelmark.run({"suites": {"relu": suite}})["benchmarks"]
    slots = max(1, ROTATED_BYTES // (4 * n))
    x = torch.randn(slots, n, dtype=torch.float16, device="cuda")
    y = torch.empty_like(x)
    theirs = cupti_microseconds(lambda slot: kernelmark.kernels.relu(x[slot], out=y[slot]), slots)
    return row["real_time"] / 1e3, theirs


def returning(function: Callable[[torch.Tensor], torch.Tensor], *shape: int) -> tuple[float, float]:
    slots = max(1, ROTATED_BYTES // (2 * shape[0] * shape[1]))
    # Separate tensors, since slices of a ragged one would be misaligned.
    x = [torch.randn(shape, dtype=torch.bfloat16, device="cuda") for _ in range(slots)]
    row = kernelmark.bench(function, reference=function, args=(x[0],)).report["benchmarks"][1]
    return row["real_time"] / 1e3, cupti_microseconds(lambda slot: function(x[slot]), slots)


def show(name: str, ours: float, theirs: float) -> None:
    print(f"{name:<34} {ours:>8.2f} us {theirs:>8.2f} us {ours / theirs - 1:>+10.1%}")


def main() -> None:
    print(f"{'':<34} {'kernelmark':>11} {'CUPTI':>11} {'difference':>10}")
    for n in (1 << 17, 1 << 19, 1 << 24, 1 << 28):
        show(f"built-in fp16 ReLU of {n}", *built_in_relu(n))
    show("torch bf16 softmax, 8192 x 8192", *returning(lambda x: x.softmax(-1), 8192, 8192))
    show("torch bf16 x @ x, 2048 x 2048", *returning(lambda x: x @ x, 2048, 2048))
    show("torch bf16 x * sigmoid(x), ragged", *returning(lambda x: x * x.sigmoid(), 9001, 5003))


if __name__ == "__main__":
    main()

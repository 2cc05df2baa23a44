"""The host time of one small call through kernelmark.kernels, beside the library's own."""

import importlib.util
import statistics
import timeit
from collections.abc import Iterator
from typing import Any

import numpy as np

from kernelmark import kernels

ROUNDS, CALLS = 41, 500


def contests() -> Iterator[tuple[str, str, str, dict[str, Any]]]:
    x = np.ones(16, np.float32)
    arrays = {"x": x, "y": np.empty_like(x), "np": np}
    yield "NumPy", "kernels.sum(x)", "x.sum()", arrays
    yield "NumPy", "kernels.relu(x, out=y)", "np.maximum(x, 0, out=y)", arrays
    if importlib.util.find_spec("cupy"):
        import cupy

        arrays = {"x": cupy.asarray(x), "y": cupy.asarray(x), "cupy": cupy}
        yield "CuPy", "kernels.relu(x, out=y)", "cupy.maximum(x, 0, out=y)", arrays
    if importlib.util.find_spec("torch"):
        import torch

        for device in ("cpu", "cuda")[: 1 + torch.cuda.is_available()]:
            arrays = {name: torch.ones(16, device=device) for name in "xy"} | {"torch": torch}
            name = f"torch {device}"
            yield name, "kernels.relu(x, out=y)", "torch.clamp_min(x, 0, out=y)", arrays
            yield name, "kernels.relu(x)", "torch.relu(x)", arrays


def main() -> None:
    for library, ours, theirs, names in contests():
        timers = [
            timeit.Timer(call, globals=names | {"kernels": kernels}) for call in (ours, theirs)
        ]
        rounds = [[timer.timeit(CALLS) / CALLS * 1e9 for timer in timers] for _ in range(ROUNDS)]
        our_time, their_time = map(statistics.median, zip(*rounds, strict=True))
        ratio = statistics.median(theirs / ours for ours, theirs in rounds)
        print(f"{library:<11}{ours:<23}{our_time:6.0f} ns", end="  ")
        print(f"{theirs:<29}{their_time:6.0f} ns  {ratio:.2f}x")


if __name__ == "__main__":
    main()

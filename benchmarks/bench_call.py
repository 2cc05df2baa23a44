"""How soon `kernelmark.bench` answers, and its times beside a direct measurement on the CPU."""

import mmap
import statistics
import subprocess
import sys
import time
from collections.abc import Callable

import numpy as np

import kernelmark

ROUNDS = 7
FIRST_CALLS = """
import time
start = time.perf_counter()
import {library}
imported = time.perf_counter()
import kernelmark
x = {library}.ones((64, 64), dtype={library}.float32)
marks = [time.perf_counter()]
for _ in range(2):
    kernelmark.bench(lambda x: x + x, reference=lambda x: 2 * x, args=(x,))
    marks.append(time.perf_counter())
print(imported - start, marks[1] - marks[0], marks[2] - marks[1])
"""


def first_calls(library: str) -> list[float]:
    """The seconds that the import, the first call and the second call take in a new process."""
    command = [sys.executable, "-c", FIRST_CALLS.format(library=library)]
    runs = [map(float, subprocess.check_output(command).split()) for _ in range(ROUNDS)]
    return [statistics.median(column) for column in zip(*runs, strict=True)]


def direct_nanoseconds(function: Callable[[np.ndarray], object], given: np.ndarray) -> float:
    # On a page boundary, as the runner's copy is. NumPy's own arrays often straddle cache lines.
    x, times = np.ndarray(given.shape, given.dtype, mmap.mmap(-1, given.nbytes)), []
    x[...] = given
    for _ in range(200):
        start = time.perf_counter_ns()
        function(x)
        times.append(time.perf_counter_ns() - start)
    return statistics.median(times)


def time_ratio(function: Callable[[np.ndarray], object], x: np.ndarray) -> float:
    result = kernelmark.bench(function, reference=function, args=(x,), threads=1)
    return float(result.report["benchmarks"][1]["real_time"]) / direct_nanoseconds(function, x)


def main() -> None:
    for library in ("numpy", "torch"):
        imported, first, second = first_calls(library)
        print(f"{library}: import {imported:.2f} s, first call {first:.2f} s, next {second:.2f} s")
    random = np.random.default_rng(0)
    for name, function, shape in [
        ("tanh", np.tanh, (301, 173)),
        ("row sums", lambda x: x.sum(1), (2048, 2048)),
        ("softmax", lambda x: (e := np.exp(x - x.max(1)[:, None])) / e.sum(1)[:, None], (64, 333)),
        ("cumsum", lambda x: x.cumsum(1), (7, 4001)),
    ]:
        x = random.standard_normal(shape, dtype=np.float32)
        ratio = statistics.median(time_ratio(function, x) for _ in range(ROUNDS))
        print(f"{name} of {shape}: {ratio - 1:+.1%} from the direct measurement")


if __name__ == "__main__":
    main()

"""The arithmetic limits beside other code: python benchmarks/arithmetic/run.py cpu|cuda|cost

`cpu` has a bare FMA loop and the BLAS, and `cuda` has 30 shapes for cuBLAS and cuDNN. `cost` times
whole runs with and without `flops`.
"""

import statistics
import sys
import time
from pathlib import Path

import kernelmark

HERE = Path(__file__).parent


def shares(device: str) -> None:
    report = kernelmark.run(HERE / f"{device}.yaml")
    print(report["context"].get("blas"), report["context"]["math_variables"])
    print(f"{'GFLOP/s':>10} {'Peak':>10} {'Limit':>6}")
    for row in report["benchmarks"]:
        if row["op"] == "copy" and row["kernel"] == "reference":
            continue  # It does none of the FLOPs.
        rates = (row.get(key, 0) / 1e9 for key in ("flops_per_second", "peak_flops_per_second"))
        print(
            *(f"{rate:10,.1f}" for rate in rates),
            f"{row['limit_fraction'] or 0:6.1%} {row.get('limit_kind', ''):7}",
            *(row.get(key, "") for key in ("name", "peak_format", "peak_kernel", "limit_note")),
        )
    if report["failed"] or not report["benchmarks"]:
        sys.exit(f"failed: {report['failed']}")


def cost() -> None:
    for m, n, k in ((300, 300, 300), (1, 1500, 1500), (8, 700, 700)):
        suite = {
            "reference": f"{HERE}/products.py:product",
            "inputs": {"a": f"fp32[{m}, {k}]", "b": f"fp32[{k}, {n}]"},
            # A fixed amount of timed work, so that noise does not choose it.
            "max_time": "100ms",
        }
        seconds: list[list[float]] = [[], []]
        for turn in range(14):
            keys = {"flops": 2 * m * n * k} if turn % 2 else {}
            start = time.perf_counter()
            kernelmark.run({"suites": {"s": suite | keys}})
            seconds[turn % 2].append(time.perf_counter() - start)
        plain, counted = map(statistics.median, seconds)
        print(f"{m} x {n} x {k}: {plain:.3f} s, and with flops {counted / plain - 1:+.1%}")


if __name__ == "__main__":
    cost() if sys.argv[1] == "cost" else shares(sys.argv[1])

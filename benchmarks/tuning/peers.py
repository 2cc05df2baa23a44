"""Searches one of the spaces in suites.yaml with a peer, and prints what it found as JSON.

python benchmarks/tuning/peers.py cpp|sgemm|triton
"""

import itertools
import json
import sys
import time
from pathlib import Path

import numpy as np
import yaml

HERE = Path(__file__).parent
# Kernel Tuner has a C function time itself. This header costs its builds next to nothing.
TIMED_CALL = """
#include <time.h>
extern "C" float timed(int n, const float* a, const float* b, float* c) {
  timespec start, end;
  clock_gettime(CLOCK_MONOTONIC, &start);
  matmul(n, a, b, c);
  clock_gettime(CLOCK_MONOTONIC, &end);
  return (end.tv_sec - start.tv_sec) * 1e3f + (end.tv_nsec - start.tv_nsec) * 1e-6f;
}
"""


def variants(kernel):
    defines = kernel["defines"]
    every = (
        dict(zip(defines, point, strict=True)) for point in itertools.product(*defines.values())
    )
    return [variant for variant in every if eval(kernel.get("where", "True"), {}, variant)]


def kernel_tuner(name, source, n, defines, **options):
    """Brute force, with every variant's answer checked."""
    import kernel_tuner

    a, b = np.random.default_rng(0).standard_normal((2, n, n), np.float32)
    arguments, answer = [np.int32(n), a, b, np.zeros_like(a)], [None, None, None, a @ b]
    results, _ = kernel_tuner.tune_kernel(
        name, source, (n, n), arguments, defines, answer=answer, atol=1e-2, quiet=True, **options
    )
    timed = [result for result in results if isinstance(result.get("time"), float | np.floating)]
    return min(timed, key=lambda result: result["time"]), results


def cpp(n, kernel):
    source = (HERE / kernel["source"]).read_text() + TIMED_CALL
    flags = ["-std=c++17", "-O3", "-fopenmp-simd", *kernel["flags"]]
    best, results = kernel_tuner(
        "timed", source, n, kernel["defines"], lang="C", compiler_options=flags
    )
    return {"winner": {name: best[name] for name in kernel["defines"]}, "tried": len(results)}


def sgemm(n, kernel):
    """A third of the space, whose time for each variant stands for the rest."""
    every = variants(kernel)
    sizes = sorted({(v["BM"] // v["TM"]) * (v["BN"] // v["TN"]) for v in every})
    # Powers of two leave 1, 2 and 4 in turn, so this third has every value of every define.
    restrictions = ["block_size_x * TM * TN == BM * BN", "(BM * BN * BK * TM * TN) % 7 == 1"]
    best, results = kernel_tuner(
        "sgemm",
        (HERE / kernel["source"]).read_text(),
        n,
        kernel["defines"] | {"block_size_x": sizes},
        restrictions=restrictions,
        lang="cupy",
        compiler_options=["--std=c++17"],
        grid_div_x=["BN"],
        grid_div_y=["BM"],
    )
    parts = ("compile_time", "verification_time", "benchmark_time")
    each = sum(result[part] for result in results for part in parts) / 1000 / len(results)
    winner = {name: best[name] for name in kernel["defines"]}
    return {
        "winner": winner,
        "tried": len(results),
        "seconds_for_the_rest": each * (len(every) - len(results)),
    }


def triton(n, kernel):
    import product
    import torch
    import triton

    options = ("num_warps", "num_stages")
    configs = [
        triton.Config({k: v[k] for k in v if k not in options}, **{k: v[k] for k in options})
        for v in variants(kernel)
    ]
    tuned = triton.autotune(configs, key=["n"])(product.product_kernel)
    a, b, c = torch.randn(3, n, n, dtype=torch.float16, device="cuda")
    start = time.monotonic()
    tuned[lambda config: (n // config["BM"], n // config["BN"])](a, b, c, n)
    torch.cuda.synchronize()
    return {
        "winner": str(tuned.best_config),
        "tried": len(configs),
        "search_alone": time.monotonic() - start,
    }


if __name__ == "__main__":
    suite = yaml.safe_load((HERE / "suites.yaml").read_text())["suites"][sys.argv[1]]
    search = {"cpp": cpp, "sgemm": sgemm, "triton": triton}[sys.argv[1]]
    print(json.dumps(search(suite["params"]["n"], suite["kernels"][0])))

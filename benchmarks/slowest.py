"""Ranks the tuned kernels on sizes that nobody tuned for.

    python benchmarks/slowest.py [cpu|cuda] [LINES]

Each size is a prime just over a cache level. Each case runs under `bench run` beside its peers,
and then through `kernelmark.kernels`, on aligned arrays and on arrays one element out of line.
"""

import functools
import importlib
import itertools
import json
import math
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import kernelmark
from kernelmark import kernels
from kernelmark.ops import trees
from kernelmark.ops.built_in import OPERATIONS
from kernelmark.ops.compute import Compute
from kernelmark.ops.contract import Operation
from kernelmark.report.model import sections_of
from kernelmark.report.reading import read_report
from kernelmark.system import machine
from kernelmark.worker.pool import Pool

DIM = 1031
VARIANTS: dict[str, list[dict[str, Any]]] = {
    "sum": [{}],
    "relu": [{"dtype": "fp32"}, {"dtype": "bf16"}],
    "bf16_math": [{"fn": "fabs"}, {"fn": "fmin"}, {"fn": "fma"}],
    "swiglu": [
        {},
        {"input": "fp16", "output": "fp16", "bias": "fp16"},
        {"output": "fp8"},
        {"output": "mxfp4", "bias": "bf16"},
        {"input": "mxfp8", "output": "fp8", "bias": "bf16"},
    ],
    "wave_prefix": [
        {},
        {"dtype": "fp32", "mode": "exclusive"},
        {"dtype": "int8", "components": 3},
        {"dtype": "fp16", "components": 4},
        {"dtype": "fp64", "masks": "scattered"},
    ],
}
PEERS = {"cpu": ["cpu.numpy", "cpu.torch"], "cuda": ["cuda.cub", "cuda.cupy", "cuda.torch"]}


class Result(NamedTuple):
    title: str
    is_past_cache: bool
    of_limit: float
    over_peer: float


def prime_from(start: int) -> int:
    candidates = itertools.count(max(start, 2))
    return next(n for n in candidates if all(n % d for d in range(2, math.isqrt(n) + 1)))


def sized(op: str, variant: dict[str, Any], size: int) -> Operation:
    def make(count: int) -> Operation:
        shape = {"rows": count, "dim": DIM} if op == "swiglu" else {"n": count}
        return OPERATIONS[op](**shape, **variant)

    return make(prime_from(math.ceil(1.1 * size * 1024 / make(1024).bytes_moved())))


def operations(sizes: list[int]) -> list[Operation]:
    every = (sized(op, v, size) for op in VARIANTS for v in VARIANTS[op] for size in sizes)
    return list(dict.fromkeys(every))


def suite_of(op: Operation, backend: str) -> dict[str, Any]:
    peers = [k.name for k in op.kernels if k.name in PEERS[backend] and not k.mismatch(op.params)]
    return {"op": op.name, "params": op.params, "kernels": [f"{backend}.tuned", *peers]}


def as_function(op: Any, xp: Any, offset: int) -> Callable[[], object]:
    def allocate(tensor: Any) -> Any:
        raw = xp.zeros(tensor.nbytes + 128, np.uint8)
        address = raw.ctypes.data if xp is np else raw.data.ptr
        start = -address % 64 + offset * np.dtype(tensor.dtype).itemsize
        return raw[start : start + tensor.nbytes].view(tensor.dtype).reshape(tensor.shape)

    signature = op.signature()
    arrays = {name: allocate(tensor) for name, tensor in signature.arrays.items()}
    inputs = [arrays.get(name) for name in signature.inputs]
    op.fill(inputs, Compute(xp, chunk=1 << 22, threads=machine.max_threads() if xp is np else 1))
    arguments = [trees.filled(argument, arrays.__getitem__) for argument in signature.arguments]
    if op.name == "sum":
        return functools.partial(kernels.sum, *arguments)
    if op.name == "swiglu":
        x, out, *bias = arguments
        scale = float(inputs[3]) if op.output == "fp8" else None
        return lambda: kernels.swiglu(x, *bias, output=op.output, output_scale=scale, out=out)
    if op.name == "wave_prefix":
        x, out, *masks = arguments
        return lambda: kernels.wave_prefix(x, op.fn, op.mode == "exclusive", *masks, out=out)
    function = getattr(kernels, getattr(op, "fn", op.name))
    return functools.partial(function, *arguments[:-1], out=arguments[-1])


def nanoseconds(function: Callable[[], object], xp: Any, expected: float) -> float:
    calls, samples = max(3, min(1000, round(2e6 / expected))), []
    for _ in range(7):
        start = time.perf_counter_ns()
        for _ in range(calls):
            function()
        if xp is not np:
            xp.cuda.runtime.deviceSynchronize()
        samples.append((time.perf_counter_ns() - start) / calls)
    return float(np.median(samples))


def sweep(backend: str) -> Iterator[Result]:
    with Pool() as pool:
        last_cache = pool.inventory(backend).cache_bytes
    inner = [cache["size"] for cache in machine.caches() if cache["type"] != "Instruction"][:-1]
    ops = operations([*(inner if backend == "cpu" else [256 << 10]), last_cache])
    defaults = {"min_time": "15ms", "max_time": "15ms", "threads": "max"}
    suites = {str(number): suite_of(op, backend) for number, op in enumerate(ops)}
    with tempfile.TemporaryDirectory() as folder:
        suite, saved = Path(folder, "suite.yaml"), Path(folder, "report.json")
        suite.write_text(json.dumps({"defaults": defaults, "suites": suites}))
        if failed := kernelmark.run(suite, json=saved)["failed"]:
            sys.exit(f"Failed: {failed}")
        sections = sections_of(read_report(saved).benchmarks)

    xp = np if backend == "cpu" else importlib.import_module("cupy")
    for op, section in zip(ops, sections, strict=True):
        tuned, *peers = section.rows
        for row in section.rows:
            if row.limit_fraction_low > 1.03:
                print(f"ABOVE THE LIMIT: {row.name} at {row.limit_fraction:.0%}")
        limit = tuned.limit_fraction * tuned.real_time
        peer = min((row.real_time for row in peers), default=math.inf)
        is_past_cache = op.signature().bytes_moved > last_cache
        times = {"bench": tuned.real_time}
        # On a GPU, the runner's cache is cold and its launches cost no host time.
        if backend == "cpu" or is_past_cache:
            for way, offset in (("python", 0), ("python, misaligned", 1)):
                times[way] = nanoseconds(as_function(op, xp, offset), xp, tuned.real_time)
        params = " ".join(str(value) for value in list(op.params.values())[:5])
        for way, taken in times.items():
            title = f"{op.name} {params} ({way}, {taken / 1e3:.1f} us)"
            yield Result(title, is_past_cache, limit / taken, peer / taken)


def main(backend: str = "cpu", shown: str = "16") -> None:
    results = list(sweep(backend))
    rankings = {
        "Furthest from the limit, past the last cache": sorted(
            (result for result in results if result.is_past_cache), key=lambda r: r.of_limit
        ),
        "Least ahead of the best peer": sorted(results, key=lambda result: result.over_peer),
    }
    for heading, ranking in rankings.items():
        print(f"\n{heading}\n{'Limit':>6} {'Peer':>7}")
        for result in ranking[: int(shown)]:
            print(f"{result.of_limit:>6.0%} {result.over_peer:>6.2f}x  {result.title}")


if __name__ == "__main__":
    main(*sys.argv[1:])

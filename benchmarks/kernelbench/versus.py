"""Times `kernelmark.evaluate` beside KernelBench's own harness, at full size on a GPU.

    python -m benchmarks.kernelbench.versus CHECKOUT

Each problem is its own candidate. Both sides have imported their libraries and evaluated a small
problem before they are timed. Exits with 1 if a target is missed. The harness needs a GPU, so with
`--device cpu` only kernelmark is timed, on shrunk problems.
"""

import argparse
import functools
import importlib
import importlib.util
import multiprocessing
import statistics
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from unittest import mock

import torch

import kernelmark
from kernelmark.worker import warm_pool

from .shrinking import small_sizes
from .sweep import problem_files

PROBLEMS = "1/1 1/19 1/23 1/40 1/50 1/63 2/1 2/12 2/40 2/76 3/1 3/9"
SMALL = Path(__file__).parents[2] / "examples/kernelbench/1_Swish.py"
MOST_OF_TOTAL, MOST_OF_MEDIAN, MOST_FOR_FURTHER = 0.1, 0.5, 1.0
FURTHER = 4
# The harness imports these for its calls to language models.
UNUSED_MODULES = ("dotenv", "litellm", "openai", "requests", "tqdm")


def as_candidate(path: Path) -> str:
    return f"{path.read_text()}\n\nModelNew = Model\n"


def load_harness(folder: Path) -> None:
    """Its package has another name here, so that it cannot be taken for this one."""
    for name in UNUSED_MODULES:
        if not importlib.util.find_spec(name):
            sys.modules[name] = mock.MagicMock()
    spec = importlib.util.spec_from_file_location("harness", folder / "__init__.py")
    sys.modules["harness"] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules["harness"])


def by_harness(path: Path) -> float:
    """With its usual 5 checks and 100 timings."""
    harness, start = importlib.import_module("harness.eval"), time.monotonic()
    result = harness.eval_kernel_against_ref(
        path.read_text(),
        as_candidate(path),
        num_correct_trials=5,
        num_perf_trials=100,
        measure_performance=True,
        device=torch.device("cuda:0"),
    )
    seconds = time.monotonic() - start
    torch.cuda.empty_cache()
    if not (result and result.correctness):
        print(f"KernelBench refuses {path.stem}: {result and result.metadata}")
    return seconds


@functools.cache
def sizes_for(path: Path, device: str) -> dict[str, str]:
    return {name: str(size) for name, size in small_sizes(path).items()} if device == "cpu" else {}


def by_kernelmark(path: Path, device: str, candidates: int = 1) -> float:
    texts = {f"copy{n}": f"{as_candidate(path)}# {n}\n" for n in range(candidates)}
    sizes = sizes_for(path, device)
    start = time.monotonic()
    result = kernelmark.evaluate(path, texts, device=device, set=sizes)
    seconds = time.monotonic() - start
    if result.scores["right"] != candidates:
        sys.exit(f"kernelmark refuses {path.stem}:\n{result}")
    return seconds


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkout", type=Path)
    parser.add_argument("--problems", default=PROBLEMS)
    parser.add_argument("--device", default="cuda")
    options = parser.parse_args()
    files = problem_files(options.checkout)
    chosen = {name: files[name] for name in options.problems.split() if name in files}
    harnesses = [path.parent for path in options.checkout.rglob("kernelbench/eval.py")]
    if not (chosen and harnesses):
        parser.error(f"{options.checkout} lacks those problems, or kernelbench/eval.py")

    for path in chosen.values():
        sizes_for(path, options.device)
    by_kernelmark(SMALL, options.device)
    ours = {}
    for name, path in chosen.items():
        ours[name] = by_kernelmark(path, options.device)
        print(f"{name}: kernelmark {ours[name]:.1f} s", flush=True)
    typical = sorted(ours, key=ours.get)[len(ours) // 2]
    by_kernelmark(chosen[typical], options.device)
    one, more = (
        by_kernelmark(chosen[typical], options.device, count) for count in (1, 1 + FURTHER)
    )
    further = (more - one) / FURTHER
    print(f"A further candidate for {typical}, with its own running time: {further:.2f} s")
    if options.device == "cpu":
        return int(further > MOST_FOR_FURTHER)

    warm_pool.close_idle()  # The harness gets the whole GPU.
    spawning = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, spawning, load_harness, (harnesses[0],)) as process:
        process.submit(by_harness, SMALL).result()
        print("\n| Problem | KernelBench | kernelmark |\n|---|---|---|")
        theirs = {}
        for name, path in chosen.items():
            theirs[name] = process.submit(by_harness, path).result()
            print(f"| {name} | {theirs[name]:.1f} s | {ours[name]:.1f} s |", flush=True)
    total = sum(ours.values()) / sum(theirs.values())
    median = statistics.median(ours[name] / theirs[name] for name in chosen)
    print(f"| All | {sum(theirs.values()):.1f} s | {sum(ours.values()):.1f} s |")
    print(f"\nShare of the harness's time: {total:.2f} in all, {median:.2f} for the median problem")
    return int(total > MOST_OF_TOTAL or median > MOST_OF_MEDIAN or further > MOST_FOR_FURTHER)


if __name__ == "__main__":
    sys.exit(main())

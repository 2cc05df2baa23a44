"""From the repository's root: python -m benchmarks.planted_faults [KERNELBENCH_CHECKOUT]

Exits with 1 if a target is missed, or if `kernelmark.bench` disagrees.
"""

import argparse
import functools
import re
import sys
from collections.abc import Callable, Mapping
from pathlib import Path

import torch

from . import faults, honest, judging, kernelbench, sixteen_bit, tables
from .problem import Problem, is_float


def run(title: str, loaders: Mapping[str, Callable[[], Problem]], options) -> bool:
    loaders = {name: load for name, load in loaders.items() if re.search(options.only, name)}
    if not loaders:
        return True
    print(f"\n## {title}\n")
    fault_rows, honest_rows, judged = [], [], []
    for name, load in loaders.items():
        try:
            problem = load()
        except Exception as error:
            print(f"- Does not run when shrunk: {name}: {error}")
            continue
        dtype = next(filter(is_float, problem.inputs(options.seed))).dtype
        planted = faults.planted(problem, options.seed)
        kernels = planted | honest.implementations(problem, dtype)
        findings = judging.judge(problem, kernels, options.seed)
        for kernel, finding in findings.items():
            rows = fault_rows if kernel in planted else honest_rows
            rows.append(tables.Row(problem.name, kernel, finding))
        judged.append((problem, kernels, findings))
    print(f"{len(judged)} of {len(loaders)} problems ran.")
    is_met = bool(judged) and tables.show(fault_rows, honest_rows)

    count = min(options.bench, len(judged))
    for number in range(count):
        problem, kernels, findings = judged[number * len(judged) // count]
        outcomes = judging.through_bench(problem, kernels, options.seed)
        others = {k: found for k, found in outcomes.items() if found != findings[k].outcome}
        verdict = f"differs: {others}" if others else f"agrees on all {len(outcomes)} kernels"
        print(f"On {problem.name}, kernelmark.bench {verdict}.")
        is_met &= not others
    return is_met


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkout", nargs="?", type=Path, help="of KernelBench")
    parser.add_argument("--only", default="", help="a regular expression for problems' names")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument(
        "--bench", type=int, default=2, help="problems a table to repeat through kernelmark.bench"
    )
    options = parser.parse_args()
    torch.set_num_threads(1)
    parts = {}
    if options.checkout:
        if not (paths := kernelbench.files(options.checkout)):
            parser.error(f"{options.checkout} has no level1 or level2 folder of problems")
        parts["KernelBench, levels 1 and 2, in float32"] = {
            f"{path.parent.name}/{path.stem}": functools.partial(kernelbench.load, path)
            for path in paths
        }
    parts["A dozen operations, in bf16 and in fp16"] = {
        f"{name}/{dtype}": functools.partial(sixteen_bit.problem, name, dtype)
        for name in sixteen_bit.OPERATIONS
        for dtype in (torch.bfloat16, torch.float16)
    }
    results = [run(title, loaders, options) for title, loaders in parts.items()]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())

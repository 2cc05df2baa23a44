"""KernelBench's problems, with their sizes cut down to suit one CPU core."""

import sys
from pathlib import Path

from benchmarks.kernelbench.shrinking import small_sizes
from benchmarks.kernelbench.sweep import problem_files

from kernelmark.problems.kernelbench import KernelBench
from kernelmark.problems.problem import Target

from .problem import Problem


def files(checkout: Path) -> list[Path]:
    return [path for name, path in problem_files(checkout).items() if name[0] in "12"]


def load(path: Path) -> Problem:
    ((_, definition),) = KernelBench(path).workloads(Target("cpu", sizes=small_sizes(path)))
    model = definition.reference.make().requires_grad_(False)
    del sys.modules[type(model).__module__]  # So that workers are sent its code.
    return Problem(f"{path.parent.name}/{path.stem}", model, definition.inputs.make)

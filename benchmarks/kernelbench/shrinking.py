"""Sizes at which KernelBench's problems suit one CPU core."""

import ast
from pathlib import Path

import torch

from kernelmark.problems.kernelbench import run_file

# Each is a cap on sizes, and their divisor. Dividing keeps the ratios that some problems rely on.
_CUTS = (*((cap, 1) for cap in (512, 256, 128, 64, 32, 24, 16, 12, 8)), (32, 4))
_MOST_ELEMENTS = 1 << 16  # In an input or an intermediate result.


def _capped(name: str, value: object, cap: int, divisor: int) -> object:
    if type(value) in (tuple, list):
        return type(value)(_capped(name, item, cap, divisor) for item in value)
    if type(value) is not int or any(word in name for word in ("kernel", "stride", "padding")):
        return value
    # A group must keep several channels, or its norm would be a constant.
    is_count = "batch" in name or "groups" in name or "heads" in name
    return min(value, max(2, value // divisor), max(2, cap // 16) if is_count else cap)


def _own_sizes(path: Path) -> dict:
    """Those that follow from no other."""
    with torch.device("meta"):
        values, sizes = vars(run_file(path, {})), {}
    for statement in ast.parse(path.read_text()).body:
        used = [node for node in ast.walk(statement) if isinstance(node, ast.Name)]
        if isinstance(statement, ast.Assign) and all(isinstance(n.ctx, ast.Store) for n in used):
            sizes |= {node.id: values[node.id] for node in used}
    return sizes


class _Largest(torch.overrides.TorchFunctionMode):
    elements = 0

    def __torch_function__(self, function, types, args=(), kwargs=None):
        result = function(*args, **(kwargs or {}))
        if isinstance(result, torch.Tensor):
            self.elements = max(self.elements, result.numel())
        return result


def _fits(path: Path, sizes: dict) -> bool:
    """Raises the problem's own error if the sizes do not go together."""
    with torch.device("meta"):
        problem = run_file(path, sizes)
        model = problem.Model(*problem.get_init_inputs())
        with _Largest() as largest:
            model(*problem.get_inputs())
    return largest.elements <= _MOST_ELEMENTS


def small_sizes(path: Path) -> dict:
    """The largest that fit, or else the smallest that run, or else only a small batch."""
    own = _own_sizes(path)
    chosen = {name: min(size, 2) for name, size in own.items() if name == "batch_size"}
    for cut in _CUTS:
        capped = {name: _capped(name, value, *cut) for name, value in own.items()}
        sizes = {name: value for name, value in capped.items() if value != own[name]}
        try:
            fits, chosen = _fits(path, sizes), sizes
        except (RuntimeError, ValueError, AssertionError):
            continue
        if fits:
            break
    return chosen

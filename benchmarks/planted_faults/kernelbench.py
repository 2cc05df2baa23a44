"""KernelBench's problems, with their sizes cut down to suit one CPU core."""

import ast
from pathlib import Path

import torch

from .problem import Problem

# Each is a cap on sizes, and their divisor. Dividing keeps the ratios that some problems rely on.
_CUTS = (*((cap, 1) for cap in (512, 256, 128, 64, 32, 24, 16, 12, 8)), (32, 4))
_MOST_ELEMENTS = 1 << 16  # In an input or an intermediate result.


def files(checkout: Path) -> list[Path]:
    found = [path for level in "12" for path in checkout.glob(f"**/level{level}/[0-9]*.py")]
    return sorted(found, key=lambda path: (path.parent.name, int(path.name.split("_")[0])))


def _capped(name: str, value: object, cap: int, divisor: int) -> object:
    if type(value) is tuple:
        return tuple(_capped(name, item, cap, divisor) for item in value)
    if type(value) is not int or any(word in name for word in ("kernel", "stride", "padding")):
        return value
    # A group must keep several channels, or its norm would be a constant.
    is_count = "batch" in name or "groups" in name or "heads" in name
    return min(value, max(2, value // divisor), max(2, cap // 16) if is_count else cap)


def _run_cut(path: Path, cut: tuple[int, int]) -> dict:
    """The file's names. Each size is capped as it is assigned, so that later ones follow it."""
    names = {"__name__": "problem"}
    for statement in ast.parse(path.read_text()).body:
        exec(compile(ast.Module([statement], []), path, "exec"), names)
        if isinstance(statement, ast.Assign):
            used = [node for node in ast.walk(statement) if isinstance(node, ast.Name)]
            if all(isinstance(node.ctx, ast.Store) for node in used):
                names |= {node.id: _capped(node.id, names[node.id], *cut) for node in used}
    return names


class _TooLarge(Exception):
    pass


class _SizeLimit(torch.overrides.TorchFunctionMode):
    def __torch_function__(self, function, types, args=(), kwargs=None):
        result = function(*args, **(kwargs or {}))
        if isinstance(result, torch.Tensor) and result.numel() > _MOST_ELEMENTS:
            raise _TooLarge
        return result


def _size_fits(names: dict) -> bool:
    """Raises the problem's own error if the sizes do not go together."""
    with torch.device("meta"):
        model = names["Model"](*names["get_init_inputs"]())
        try:
            with _SizeLimit():
                model(*names["get_inputs"]())
        except _TooLarge:
            model(*names["get_inputs"]())
            return False
    return True


def load(path: Path) -> Problem:
    """At the largest size that fits, or else the smallest that runs. Raises if none runs."""
    chosen = failure = None
    for cut in _CUTS:
        names = _run_cut(path, cut)
        try:
            fits = _size_fits(names)
        except (RuntimeError, ValueError, AssertionError) as error:
            failure = error
            continue
        chosen = names
        if fits:
            break
    if chosen is None:
        raise failure
    torch.manual_seed(0)
    model = chosen["Model"](*chosen["get_init_inputs"]()).requires_grad_(False)
    for module in model.modules():
        if "Dropout" in type(module).__name__:
            module.eval()  # A random reference is refused.
    return Problem(f"{path.parent.name}/{path.stem}", model, chosen["get_inputs"])

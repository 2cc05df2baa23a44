"""The values that `inputs` declares, as Python expressions such as `fp32[rows, dim].T`."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from kernelmark.model import dtypes
from kernelmark.model.definition import ArrayFile, Expression
from kernelmark.model.errors import unknown
from kernelmark.model.formats import Array
from kernelmark.model.signature import Tensor
from kernelmark.model.values import Value, whole_number
from kernelmark.ops import libraries, random_data
from kernelmark.ops.compute import Compute

_CONSTANTS = {"true": True, "false": False, "null": None, "none": None, "inf": math.inf}
_FUNCTIONS = {"min": min, "max": max, "abs": abs, "round": round, "ceil": math.ceil}
_FUNCTIONS |= {"sqrt": math.sqrt, "log2": math.log2}
BUILT_IN_NAMES = {**_CONSTANTS, **_FUNCTIONS}
_SUITE_SPELLINGS = re.compile(r"""'[^']*'|"[^"]*"|(\^)|(?<![\w.])(\d[\d_.]*[kKMGT]i?)\b""")
_ARRAY_HINT = (
    "an array is like fp32[rows, dim], and may be followed by an index, .T, .transpose(axes), "
    ".range(low, high), .density(share), .sorted() or .permutation()"
)


@dataclass(frozen=True)
class Declared:
    """An array of random data. Its public methods are those that a suite can call."""

    tensor: Tensor
    bounds: tuple[float, float] | None = None
    order: str | None = None

    def _view(self, change: Callable[[Array], Array]) -> Declared:
        # NumPy works out the strides, on an array of one byte that is never read.
        tensor = self.tensor
        whole = np.lib.stride_tricks.as_strided(np.empty(1, np.uint8), tensor.shape, tensor.steps)
        view = change(whole)
        if not isinstance(view, np.ndarray):
            raise ValueError("an index must leave at least one axis")
        return replace(self, tensor=Tensor(tensor.dtype_name, view.shape, view.strides))

    @property
    def T(self) -> Declared:
        return self._view(lambda array: array.T)

    def transpose(self, *axes: int) -> Declared:
        return self._view(lambda array: array.transpose(*axes))

    def __getitem__(self, index: Any) -> Declared:
        parts = index if isinstance(index, tuple) else (index,)
        if not all(isinstance(part, int | slice) or part in (None, ...) for part in parts):
            raise ValueError("a view takes only numbers and slices as its index")
        return self._view(lambda array: array[index])

    def range(self, low: float, high: float) -> Declared:
        if not low < high:
            raise ValueError(f"the range from {low} to {high} is empty")
        if dtypes.is_numpys_own(name := self.tensor.dtype_name) and "int" in name:
            limits = np.iinfo(name)
            if low < limits.min or high - 1 > limits.max:
                raise ValueError(f"{name} cannot hold the range from {low} to {high}")
        return replace(self, bounds=(low, high))

    def density(self, share: float) -> Declared:
        if self.tensor.dtype_name != "bool" or not 0 <= share <= 1:
            raise ValueError("`density` is for bool arrays, and lies between 0 and 1")
        return replace(self, bounds=(0, share))

    def sorted(self) -> Declared:
        return replace(self, order="sorted")

    def permutation(self) -> Declared:
        return replace(self.range(0, self.tensor.shape[-1]), order="permutation")

    @property
    def is_free(self) -> bool:
        """Whether any values of the type would do."""
        return not self.bounds and self.tensor.dtype_name != "bool"


class _Type:
    def __init__(self, name: str) -> None:
        self._name = name

    def __getitem__(self, shape: Any) -> Declared:
        sizes = shape if isinstance(shape, tuple) else (shape,)
        if bad := [size for size in sizes if not isinstance(size, int | float) or size % 1]:
            raise ValueError(f"a size must be a whole number, not {bad[0]!r}")
        return Declared(Tensor(self._name, sizes))


class _Names(dict[str, object]):
    def __missing__(self, name: str) -> object:
        # NumPy would take most single letters for a type.
        if len(name) > 2 and (found := dtypes.find(name)):
            return _Type(found)
        raise ValueError(unknown("name", name, [*(self.keys() - BUILT_IN_NAMES), "fp32"]))


def _as_python(spelling: re.Match[str]) -> str:
    """4Ki and 2^20 mean what they do elsewhere in a suite. To Python, 2^20 would be 22."""
    power, count = spelling.groups()
    return "**" if power else str(whole_number(count)) if count else spelling[0]


def python_text(text: str) -> str:
    return _SUITE_SPELLINGS.sub(_as_python, text)


def evaluate(expression: Expression, params: Mapping[str, Value]) -> Any:
    """Raises ValueError with the cause."""
    names = _Names({**BUILT_IN_NAMES, **params})
    # A parameter may name a type, as in `dtype[n]`.
    types = {n: v for n, v in params.items() if isinstance(v, str) and f"{n}[" in expression.text}
    names.update({name: names[text] for name, text in types.items()})
    if re.fullmatch(r"[^'\"]*\.(npy|npz|safetensors)", expression.text):
        raise ValueError(f"to read a file, write {{file: {expression.text}}}")
    try:
        value = eval(python_text(expression.text), {"__builtins__": {}}, names)
    except ValueError as error:
        hint = f"; for text, write \"'{expression.text}'\"" * expression.text.isidentifier()
        raise ValueError(f"{error}{hint}") from None
    except SyntaxError:
        raise ValueError(
            f"{expression.text!r} is not like fp32[rows, dim], 1e-5 or 'text'"
        ) from None
    except (ArithmeticError, AttributeError, LookupError, TypeError) as error:
        # Python's message would name our classes, which mean nothing in a suite.
        is_misuse = Declared.__name__ in str(error) or _Type.__name__ in str(error)
        raise ValueError(f"{expression.text}: {_ARRAY_HINT if is_misuse else error}") from None
    if isinstance(getattr(value, "__self__", None), Declared):
        raise ValueError(f"{expression.text} lacks its parentheses; {_ARRAY_HINT}")
    if isinstance(value, _Type):
        raise ValueError(f"an array needs a shape, as in {expression.text}[n]")
    return value


def draw(declared: Declared, kind: random_data.Draw | None, compute: Compute, stream: int) -> Array:
    """`kind` is for arrays whose values are free, and is by default the usual one."""
    xp, tensor, bounds = compute.xp, declared.tensor, declared.bounds
    values = xp.empty(tensor.shape, tensor.dtype)
    if tensor.dtype_name == "bool":
        kind = random_data.chance(bounds[1] if bounds else 0.5)
    elif declared.order == "permutation":
        keys = draw(Declared(Tensor("float64", tensor.shape)), None, compute, stream)
        return xp.argsort(keys, axis=-1).astype(tensor.dtype)
    elif bounds:
        kind = random_data.uniform(*bounds)
    elif dtypes.kind_of(tensor.dtype_name) == "integer":
        kind = kind or random_data.uniform(0, 100)
    random_data.write(values, tensor.dtype_name, kind or random_data.normal, compute, stream)
    return xp.sort(values, axis=-1) if declared.order else values


def read(file: ArrayFile, name: str) -> Array:
    """Raises ValueError with the cause."""
    try:
        if file.path.suffix == ".safetensors":
            found = _read_safetensors(file)
        elif isinstance(found := np.load(file.path, allow_pickle=False), np.ndarray):
            return found
    except Exception as error:
        raise ValueError(f"cannot read {file.path.name}: {error}") from None
    key = file.key or (next(iter(found)) if len(found) == 1 else name)
    if key not in found:
        raise ValueError(f"{file.path.name} has no array {key!r}; `key` may be {', '.join(found)}")
    return libraries.as_array(np, found[key])


def _read_safetensors(file: ArrayFile) -> dict[str, Array]:
    import safetensors

    def array(view: Mapping[str, Any]) -> Array:
        code = view["dtype"].lower()
        name = {"f8_e4m3": "fp8", "f8_e5m2": "float8_e5m2", "c64": "complex64"}.get(code, code)
        if code[0] in "iu":
            name = f"{'u' * (code[0] == 'u')}int{code[1:]}"
        dtype = dtypes.dtype_named(dtypes.name_of(name))
        return np.frombuffer(view["data"], dtype).reshape(view["shape"])

    # Its NumPy reader knows no bfloat16.
    return {key: array(view) for key, view in safetensors.deserialize(file.path.read_bytes())}

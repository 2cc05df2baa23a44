"""A kernel's `where`: the conditions that a variant must meet to have a case."""

from __future__ import annotations

import ast
from collections.abc import Collection, Mapping
from types import CodeType

from kernelmark.model import values
from kernelmark.model.errors import unknown
from kernelmark.model.values import Value
from kernelmark.ops.reference.declarations import BUILT_IN_NAMES, python_text
from kernelmark.suite.document import Node
from kernelmark.suite.reader import Reader

# Reading a suite runs no code, so there is nothing here that could reach an object's insides.
_FORBIDDEN = (ast.Attribute, ast.Lambda, ast.comprehension, ast.NamedExpr, ast.JoinedStr)


def _compiled(text: str, names: Collection[str]) -> CodeType:
    try:
        tree = ast.parse(python_text(" ".join(text.split())), mode="eval")
        code = compile(tree, "where", "eval")
    except (SyntaxError, RecursionError):
        raise ValueError(
            f"{text!r} is not a condition in Python's syntax, like BM * BN <= 4096 and n % BN == 0"
        ) from None
    for part in ast.walk(tree):
        if isinstance(part, _FORBIDDEN):
            raise ValueError(
                f"{text!r} may hold only values, operators and calls such as min(a, b)"
            )
        if isinstance(part, ast.Name) and part.id not in {*names, *BUILT_IN_NAMES}:
            raise ValueError(f"{unknown('name', part.id, names)} (text needs quotes)")
    return code


def _as_truth(value: object) -> bool:
    """`n % BN` alone is more likely a slip than a wish for the sizes that do not divide."""
    if value not in (False, True):
        raise ValueError(f"it must be true or false, not {value!r}")
    return bool(value)


class Conditions:
    def __init__(self, node: Node, names: Collection[str], reader: Reader) -> None:
        """`names` are those of the defines and the parameters."""
        self.node = node
        self._codes = [
            reader.value(item, "where", lambda text: _compiled(text, names))
            for item in node.items("where")
        ]

    def hold(self, defines: Mapping[str, Value], params: Mapping[str, Value]) -> bool:
        own = {name: values.as_python(value) for name, value in defines.items()}
        scope: dict[str, object] = {"__builtins__": {}, **BUILT_IN_NAMES, **params, **own}
        try:
            return all(_as_truth(eval(code, scope)) for code in self._codes)
        except (ArithmeticError, LookupError, TypeError, ValueError) as error:
            at = ", ".join(values.name_parts({**params, **defines}))
            raise self.node.error(f"where: {error}, at {at}") from None

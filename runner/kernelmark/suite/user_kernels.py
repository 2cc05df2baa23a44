"""An entry of `kernels` that describes a user's own kernel."""

import itertools
import math
import re
import shlex
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from kernelmark.backends.interop import ARRAY_KINDS, SOURCE_BACKENDS
from kernelmark.model import values
from kernelmark.model.kernel import Kernel, Symbol, UserFunction, UserSource, existing_file
from kernelmark.model.values import Value
from kernelmark.ops.family import Outline
from kernelmark.suite.document import Node
from kernelmark.suite.reader import Reader, check_keys

MAX_DEFINE_COMBINATIONS = 10_000

Parsed = TypeVar("Parsed")

_OWN_KEYS = {"python": ("arrays",), "source": ("flags", "defines")}
KERNEL_KEYS = ("name", "rounding", *_OWN_KEYS, *itertools.chain(*_OWN_KEYS.values()))


def _read_define(text: str) -> Value:
    return int(text) if re.fullmatch(r"-?\d{1,18}", text, re.ASCII) else text


class _Entry:
    def __init__(self, node: Node, op: Outline, reader: Reader, folder: Path) -> None:
        self._op, self._reader, self._folder = op, reader, folder
        entries = node.entries("a kernel")
        check_keys(entries, KERNEL_KEYS)
        kinds = [kind for kind in _OWN_KEYS if kind in entries]
        if "name" not in entries or len(kinds) != 1:
            raise node.error(
                "a kernel needs a `name`, and either `python` or `source`, as in "
                '{name: mine, python: "mine.py:total"}'
            )
        for kind, keys in _OWN_KEYS.items():
            for key in keys:
                if key in entries and kind not in entries:
                    raise entries[key].key.error(f"`{key}` is for `{kind}` kernels")
        self._nodes = {key: entry.node for key, entry in entries.items()}

    def _value(self, key: str, parse: Callable[[str], Parsed], default: str = "") -> Parsed:
        return self._reader.value(self._nodes.get(key) or Node(default, ""), key, parse)

    def kernels(self) -> list[Kernel]:
        name = self._value("name", values.name)
        roundings = dict.fromkeys(("float32", *(kernel.rounding for kernel in self._op.kernels)))
        rounding = self._value("rounding", values.Choice(*roundings), "float32")
        backend, codes = self._function() if "python" in self._nodes else self._sources()
        return [Kernel(name, backend, code, backend == "cpu", rounding) for code in codes]

    def _function(self) -> tuple[str, list[UserFunction]]:
        symbol = self._value("python", lambda text: Symbol.parse(text, self._folder))
        arrays = self._value("arrays", values.Choice(*ARRAY_KINDS), "numpy")
        return ARRAY_KINDS[arrays].backend, [UserFunction(arrays, symbol)]

    def _read_path(self, text: str) -> Path:
        path = existing_file(text, self._folder)
        if path.suffix not in SOURCE_BACKENDS:
            raise ValueError(f"{text!r} must end in one of {', '.join(SOURCE_BACKENDS)}")
        return path

    def _sources(self) -> tuple[str, list[UserSource]]:
        path = self._value("source", self._read_path)
        flags: list[str] = []
        if (given := self._nodes.get("flags")) and isinstance(given.value, list):
            flags = [self._reader.value(flag, "flags", str) for flag in given.value]
        elif given:
            flags = self._value("flags", shlex.split)
        axes = self._define_axes()
        return SOURCE_BACKENDS[path.suffix], [
            UserSource(
                path, self._folder.resolve(), tuple(flags), dict(zip(axes, point, strict=True))
            )
            for point in itertools.product(*axes.values())
        ]

    def _define_axes(self) -> dict[str, list[Value]]:
        if "defines" not in self._nodes:
            return {}
        axes = {}
        for name, entry in self._nodes["defines"].entries("defines").items():
            if not name.isidentifier():
                raise entry.key.error(f"defines: {name!r} is no macro name")
            if name in ("threads", *self._op.params):
                raise entry.key.error(f"defines: {name!r} would be taken for the parameter")
            axis = self._reader.axis(entry.node, name, lambda text: _read_define(values.name(text)))
            axes[name] = list(dict.fromkeys(value for value, _ in axis))
        if math.prod(map(len, axes.values())) > MAX_DEFINE_COMBINATIONS:
            raise self._nodes["defines"].error(
                f"defines: more than {MAX_DEFINE_COMBINATIONS:,} combinations"
            )
        return axes


def read_user_kernels(node: Node, op: Outline, reader: Reader, folder: Path) -> list[Kernel]:
    """One kernel for each combination of its `defines`."""
    return _Entry(node, op, reader, folder).kernels()

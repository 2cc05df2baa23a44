"""An entry of `kernels` that describes a user's own kernel."""

import itertools
import math
import re
import shlex
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

from kernelmark.backends.interop import ARRAY_KINDS, SOURCE_BACKENDS
from kernelmark.model import values
from kernelmark.model.kernel import Call, Kernel, UserFunction, UserSource, existing_file
from kernelmark.model.values import Value
from kernelmark.ops.family import Outline
from kernelmark.suite.definitions import read_function
from kernelmark.suite.document import Entry, Node
from kernelmark.suite.reader import MAX_CASES, Reader, check_keys

Parsed = TypeVar("Parsed")

_OWN_KEYS = {"python": ("arrays", "setup"), "source": ("call", "flags")}
_SHARED_KEYS = ("name", "rounding", "in_place", "defines", "where")
KERNEL_KEYS = (*_SHARED_KEYS, *_OWN_KEYS, *itertools.chain(*_OWN_KEYS.values()))


_HEADER_SUFFIXES = (".h", ".hh", ".hpp", ".cuh")


@dataclass(frozen=True)
class KernelContext:
    """What a kernel's entry takes from its suite."""

    op: Outline
    reader: Reader
    folder: Path
    arrays: Node | None
    is_backward: bool = False
    fixed: Mapping[str, Entry] = field(default_factory=dict)  # What --set says.


def _read_define(text: str) -> Value:
    return int(text) if re.fullmatch(r"-?\d{1,18}", text, re.ASCII) else text


class _Entry:
    def __init__(self, node: Node, context: KernelContext) -> None:
        self._op, self._reader, self._folder = context.op, context.reader, context.folder
        self._fixed, entries = context.fixed, node.entries("a kernel")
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
        if context.is_backward and "setup" in entries:
            raise entries["setup"].key.error(
                "`setup` cannot be combined with `backward`; the forward pass is untimed, so "
                "prepare the arguments there"
            )
        self._nodes = {"arrays": context.arrays} if context.arrays else {}
        self._nodes |= {key: entry.node for key, entry in entries.items()}

    def _value(self, key: str, parse: Callable[[str], Parsed], default: str = "") -> Parsed:
        return self._reader.value(self._nodes.get(key) or Node(default, ""), key, parse)

    def kernels(self) -> list[Kernel]:
        name = self._value("name", values.name)
        rounding = self._value("rounding", self._read_rounding, self._op.roundings[0])
        in_place = self._value("in_place", str) if "in_place" in self._nodes else None
        backend, codes = self._function() if "python" in self._nodes else self._sources()
        return [
            Kernel(name, backend, code, backend == "cpu", rounding, in_place=in_place)
            for code in codes
        ]

    def _read_rounding(self, text: str) -> str:
        return values.Choice(*self._op.roundings)(text)

    def _arrays(self) -> str:
        return self._value("arrays", values.Choice(*ARRAY_KINDS), "numpy")

    def _function(self) -> tuple[str, list[UserFunction]]:
        function, setup = (
            read_function(self._nodes[key], key, self._reader, self._folder)
            if key in self._nodes
            else None
            for key in ("python", "setup")
        )
        assert function
        arrays = self._arrays()
        codes = [UserFunction(arrays, function, setup, defines=d) for d in self._variants()]
        return ARRAY_KINDS[arrays].backend, codes

    def _read_path(self, text: str) -> Path:
        path = existing_file(text, self._folder)
        suffixes = (*SOURCE_BACKENDS, *_HEADER_SUFFIXES * ("call" in self._nodes))
        if path.suffix not in suffixes:
            hint = "; a header needs a `call`" * (path.suffix in _HEADER_SUFFIXES)
            raise ValueError(f"{text!r} must end in one of {', '.join(suffixes)}{hint}")
        return path

    def _call(self, path: Path) -> Call | None:
        if "call" not in self._nodes:
            return None
        statement, language = self._value("call", str), path.suffix
        if language in _HEADER_SUFFIXES:
            is_gpu = (
                language == ".cuh"
                or "<<<" in statement
                or ARRAY_KINDS[self._arrays()].backend != "cpu"
            )
            language = ".cu" if is_gpu else ".cpp"
        return Call(statement, self._nodes["call"].origin, language)

    def _sources(self) -> tuple[str, list[UserSource]]:
        path = self._value("source", self._read_path)
        flags: list[str] = []
        if (given := self._nodes.get("flags")) and isinstance(given.value, list):
            flags = [self._reader.value(flag, "flags", str) for flag in given.value]
        elif given:
            flags = self._value("flags", shlex.split)
        call, folder = self._call(path), self._folder.resolve()
        return SOURCE_BACKENDS[call.language if call else path.suffix], [
            UserSource(path, folder, tuple(flags), defines, call) for defines in self._variants()
        ]

    def _variants(self) -> list[dict[str, Value]]:
        if "defines" not in self._nodes:
            return [{}]
        axes = {}
        for name, entry in self._nodes["defines"].entries("defines").items():
            if not name.isidentifier():
                raise entry.key.error(f"defines: {name!r} is no name for a macro or a keyword")
            if name in ("threads", *self._op.params):
                raise entry.key.error(f"defines: {name!r} would be taken for the parameter")
            node = self._fixed.get(name, entry).node
            axis = self._reader.axis(node, name, lambda text: _read_define(values.name(text)))
            axes[name] = list(dict.fromkeys(value for value, _ in axis))
        if math.prod(map(len, axes.values())) > MAX_CASES:
            raise self._nodes["defines"].error(f"defines: more than {MAX_CASES:,} combinations")
        return [dict(zip(axes, point, strict=True)) for point in itertools.product(*axes.values())]


def read_user_kernels(node: Node, context: KernelContext) -> list[Kernel]:
    """One kernel for each combination of its `defines`."""
    return _Entry(node, context).kernels()

"""The `kernels` list of a suite: built-in names, globs, and users' own kernels."""

import fnmatch
from dataclasses import dataclass
from pathlib import Path

from kernelmark import values
from kernelmark.backends.interop import ARRAY_KINDS
from kernelmark.case import Kernel, UserFunction
from kernelmark.errors import unknown
from kernelmark.ops import OPERATIONS
from kernelmark.ops.base import Operation
from kernelmark.suite.document import Node
from kernelmark.suite.reader import Reader, check_keys


@dataclass(frozen=True)
class Choice:
    kernel: Kernel
    # Where it does not apply, a named kernel is skipped; one found by a glob has no case.
    is_named: bool


def check_name(text: str) -> str:
    if "/" in text or not text.isprintable():
        raise ValueError(f"{text!r} cannot be part of a case name; leave out / and control codes")
    return text


def read_kernels(
    node: Node | None, op: type[Operation], reader: Reader, folder: Path
) -> list[Choice]:
    built_in = {kernel.name: kernel for kernel in op.kernels}
    if node is None:
        return [Choice(kernel, is_named=False) for kernel in op.kernels]
    chosen: dict[str, Choice] = {}
    for item in node.items("kernels"):
        if isinstance(item.value, dict):
            kernel = _read_users_kernel(item, reader, folder)
            if kernel.name in chosen or kernel.name in built_in:
                raise item.error(f"the name {kernel.name!r} is taken by another kernel")
            chosen[kernel.name] = Choice(kernel, is_named=True)
            continue
        for pattern, place in reader.axis(item, "kernels", str):
            names = fnmatch.filter(built_in, pattern.lower())
            if not names and not _is_whole_backend(pattern):
                raise place.error(unknown(f"{op.name} kernel", pattern, built_in))
            for name in names:
                if name == pattern or name not in chosen:
                    chosen[name] = Choice(built_in[name], is_named=name == pattern)
    if not chosen:
        raise node.error(f"{op.name} has none of these kernels; it has {', '.join(built_in)}")
    return list(chosen.values())


def _is_whole_backend(pattern: str) -> bool:
    """`cuda.*` is no misspelling, even for an operation that has no such kernel."""
    return any(pattern == f"{k.backend}.*" for op in OPERATIONS.values() for k in op.kernels)


def _read_users_kernel(node: Node, reader: Reader, folder: Path) -> Kernel:
    entries = node.entries("a kernel")
    check_keys(entries, ("name", "python", "arrays"))
    for key in ("name", "python"):
        if key not in entries:
            raise node.error(f'a kernel needs `{key}`, as in {{name: mine, python: "mine.py:f"}}')

    def read_function(text: str) -> tuple[Path, str]:
        file, _, function = text.rpartition(":")
        if not file or not function.isidentifier():
            raise ValueError(f"{text!r} must name a file and a function, as in mine.py:total")
        if not (folder / file).is_file():
            raise ValueError(f"there is no file {folder / file}")
        return (folder / file).resolve(), function

    name = reader.value(entries["name"].node, "name", check_name)
    path, function = reader.value(entries["python"].node, "python", read_function)
    arrays = "numpy"
    if "arrays" in entries:
        arrays = reader.value(entries["arrays"].node, "arrays", values.choice(*ARRAY_KINDS))
    backend = ARRAY_KINDS[arrays].backend
    return Kernel(name, backend, UserFunction(arrays, path, function), threaded=backend == "cpu")

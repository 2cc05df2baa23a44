"""The keys by which a suite defines its operation: `reference`, `inputs` and their like."""

from __future__ import annotations

import re
from collections.abc import Mapping
from pathlib import Path

from kernelmark.backends.interop import ARRAY_KINDS
from kernelmark.model import values
from kernelmark.model.case import OperationSpec
from kernelmark.model.definition import REFERENCE_ROW, ArrayFile, Definition, Expression
from kernelmark.model.kernel import Function, Kernel, Pickled, Symbol, UserFunction, existing_file
from kernelmark.model.signature import Signature
from kernelmark.model.values import Value
from kernelmark.ops.family import Outline
from kernelmark.ops.reference_runs import AS_WRITTEN, ROUNDINGS
from kernelmark.suite.document import Entry, Node
from kernelmark.suite.reader import Reader, check_keys

DEFINING_KEYS = ("reference", "inputs", "flops", "backward", "vary_data")

_FILE_SUFFIXES = (".npy", ".npz", ".safetensors")


def read_function(node: Node, role: str, reader: Reader, folder: Path) -> Function:
    if isinstance(node.payload, Pickled):
        return node.payload
    return reader.value(node, role, lambda text: Symbol.parse(text, folder))


def _expression(node: Node, role: str, reader: Reader) -> Expression:
    if isinstance(node.value, list):
        items = (_expression(item, role, reader).text for item in node.value)
        return Expression(f"({''.join(f'{item}, ' for item in items)})", node.origin)
    return Expression(reader.value(node, role, str), node.origin)


def _array_file(node: Node, name: str, reader: Reader, folder: Path) -> ArrayFile:
    entries = node.entries(name)
    check_keys(entries, ("file", "key"))
    if "file" not in entries:
        raise node.error(f"{name} needs a `file`, as in {{file: weights.npy}}")
    path = reader.value(entries["file"].node, name, lambda text: existing_file(text, folder))
    if path.suffix not in _FILE_SUFFIXES:
        raise node.error(f"{name}: {path.name} must end in one of {', '.join(_FILE_SUFFIXES)}")
    key = reader.value(entries["key"].node, "key", str) if "key" in entries else None
    return ArrayFile(path, key, node.origin)


def _inputs(
    node: Node, reader: Reader, folder: Path
) -> dict[str, Expression | ArrayFile] | Function:
    if isinstance(node.value, str):
        return read_function(node, "inputs", reader, folder)
    inputs: dict[str, Expression | ArrayFile] = {}
    for name, entry in node.entries("inputs").items():
        if not name.isidentifier():
            hint = '; inside {...}, quote a shape, as in "fp32[m, n]"' * name.endswith("]")
            raise entry.key.error(f"inputs: {name!r} cannot name an argument{hint}")
        if isinstance(entry.node.value, dict):
            inputs[name] = _array_file(entry.node, name, reader, folder)
        else:
            inputs[name] = _expression(entry.node, name, reader)
    return inputs


def read_definition(nodes: Mapping[str, Node], reader: Reader, folder: Path) -> Definition:
    reference = nodes["reference"]
    if "inputs" not in nodes:
        raise reference.error('a `reference` needs `inputs`, as in inputs: {x: "fp32[1024]"}')

    def switch(key: str, default: str) -> bool:
        return reader.value(nodes.get(key, Node(default, "")), key, values.truth)

    arrays = reader.value(
        nodes.get("arrays", Node("numpy", "")), "arrays", values.Choice(*ARRAY_KINDS)
    )
    if switch("backward", "false") and not arrays.startswith("torch"):
        raise nodes["backward"].error("backward: only torch has one; set `arrays: torch`")
    return Definition(
        read_function(reference, "reference", reader, folder),
        arrays,
        _inputs(nodes["inputs"], reader, folder),
        _expression(nodes["flops"], "flops", reader) if "flops" in nodes else None,
        switch("backward", "false"),
        switch("vary_data", "true"),
        reference.origin,
        nodes["inputs"].origin,
    )


def reference_kernel(definition: Definition) -> Kernel:
    code = UserFunction(definition.arrays, definition.reference, is_reference=True)
    backend = ARRAY_KINDS[definition.arrays].backend
    return Kernel(REFERENCE_ROW, backend, code, backend == "cpu", AS_WRITTEN)


def read_param(text: str) -> Value:
    """With no class to declare its type, a parameter is whatever it looks like."""
    if not re.match(r"[-+]?\.?\d", text):
        return values.truth(text) if text.lower() in ("true", "false") else values.name(text)
    if not re.fullmatch(r"[-+]?[\d_]*\.\d*([eE].*)?|.*[eE]-\d+", text):
        return values.integer(text)
    return values.real(text)


class ReferenceFamily:
    """Its signatures are found later, by running the reference."""

    def __init__(self, definition: Definition, params: Mapping[str, Entry]) -> None:
        for name, entry in params.items():
            if not name.isidentifier():
                raise entry.key.error(f"{name!r} cannot name a parameter")
        self._definition, names = definition, tuple(params)
        name = definition.reference.name.rpartition(".")[2]
        self.outline = Outline(name, (), names, names, ROUNDINGS)

    def read(self, param: str, text: str) -> Value:
        return read_param(text)

    def spec(self, params: Mapping[str, Value]) -> OperationSpec:
        ordered = {name: params[name] for name in self.outline.params}
        return OperationSpec(self.outline.name, ordered, Signature(), definition=self._definition)

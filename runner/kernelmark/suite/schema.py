"""A JSON Schema of suite files, for editors. It checks names and shapes; `bench list` does more."""

import dataclasses
import re
from collections.abc import Iterable, Mapping
from typing import Any

from kernelmark.backends.interop import ARRAY_KINDS
from kernelmark.model import values
from kernelmark.model.case import Settings
from kernelmark.ops.built_in import OPERATIONS
from kernelmark.ops.contract import Operation
from kernelmark.suite.definitions import DEFINING_KEYS
from kernelmark.suite.expand import DEFAULTABLE
from kernelmark.suite.user_kernels import KERNEL_KEYS

Schema = dict[str, Any]

_SCALAR: Schema = {"type": ["string", "number", "boolean", "null"]}
_VARIABLE = r"\$\{"


def _named(name: str) -> Schema:
    return {"$ref": f"#/definitions/{name}"}


def _or_list(item: Schema) -> Schema:
    return {"if": {"type": "array"}, "then": {"items": item, "minItems": 1}, "else": item}


def _mapping(properties: Mapping[str, Schema], **more: object) -> Schema:
    merge = {"<<": {"type": ["object", "array"]}}
    known = {**properties, **merge}
    return {"type": "object", "properties": known, "additionalProperties": False, **more}


def _one_of(names: Iterable[str], spellings: Iterable[str] = (), otherwise: str = "") -> Schema:
    """Editors offer the names, and accept any case, another spelling or a variable."""
    options = list(dict.fromkeys(names))

    def in_any_case(name: str) -> str:
        return "".join(f"[{c}{c.upper()}]" if c.isalpha() else re.escape(c) for c in name.lower())

    words = "|".join(map(in_any_case, dict.fromkeys((*options, *spellings))))
    pattern = "|".join(filter(None, (f"^({words})$", _VARIABLE, otherwise)))
    nothing = [None] if "none" in options else []
    return {"anyOf": [{"enum": [*options, *nothing]}, {"type": "string", "pattern": pattern}]}


def _field(field: dataclasses.Field[Any]) -> Schema:
    reader = field.metadata.get("read")
    if isinstance(reader, values.Choice):
        return _one_of(reader.options, reader.spellings)
    return {"type": ["string", "number"], "minimum": 0} if field.type != "float" else dict(_SCALAR)


def _definitions_of(op: type[Operation]) -> Schema:
    fields = {f"{op.name}.{field.name}": _field(field) for field in dataclasses.fields(op)}
    params = _mapping({name.partition(".")[2]: _or_list(_named(name)) for name in fields})
    names = _one_of((kernel.name for kernel in op.kernels), otherwise=r"[*?\[]")
    return {**fields, f"{op.name}_params": params, f"{op.name}_kernel": _kernel(names)}


def _kernel(built_in: Schema) -> Schema:
    return {"if": {"type": "object"}, "then": _named("own_kernel"), "else": built_in}


def _rules_of(op: type[Operation]) -> Schema:
    params, kernel = _named(f"{op.name}_params"), _named(f"{op.name}_kernel")
    rules = {"params": params, "cases": _or_list(params), "kernels": _or_list(kernel)}
    is_op = {"properties": {"op": {"const": op.name}}, "required": ["op"]}
    return {"if": is_op, "then": {"properties": rules}}


def suite_schema() -> Schema:
    keys = dict.fromkeys(DEFAULTABLE, _or_list(_SCALAR)) | {
        "params": {"type": "object"},
        "arrays": _one_of(ARRAY_KINDS),
        "cases": _or_list({"type": "object"}),
        "kernels": _or_list(_kernel({"type": "string"})),
        **{
            field.name: _field(field) | {"description": field.metadata["about"]}
            for field in dataclasses.fields(Settings)
        },
    }
    kernel_keys = dict.fromkeys(KERNEL_KEYS, _SCALAR) | {
        "arrays": _one_of(ARRAY_KINDS),
        "flags": {"type": ["string", "array"]},
        "defines": {"type": "object"},
        "where": _or_list(_SCALAR),
    }
    definitions = {**keys, "own_kernel": _mapping(kernel_keys)}
    for op in OPERATIONS.values():
        definitions |= _definitions_of(op)
    named_keys = {key: _named(key) for key in keys}
    defining = dict.fromkeys(DEFINING_KEYS, _SCALAR) | {"inputs": {"type": ["string", "object"]}}
    words = _or_list({"type": ["string", "number"]})
    defining["google_benchmark"] = words
    suite = _mapping(
        {"op": _one_of((*OPERATIONS, "none"), otherwise=":"), **defining, **named_keys},
        allOf=list(map(_rules_of, OPERATIONS.values())),
    )
    top = {
        "build": words,
        "slurm": {"type": "object", "additionalProperties": _SCALAR},
        "defaults": _mapping(named_keys) | {"type": ["object", "null"]},
        "suites": {"type": "object", "minProperties": 1, "additionalProperties": suite},
    }
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "kernelmark suites",
        **_mapping(top, required=["suites"], patternProperties={"^x-": {}}),
        "definitions": definitions,
    }

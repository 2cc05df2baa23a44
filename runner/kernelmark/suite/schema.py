"""A JSON Schema of suite files, for editors. It checks names and shapes; `bench list` does more."""

import dataclasses
import re
from collections.abc import Iterable, Mapping
from typing import Any

from kernelmark import values
from kernelmark.backends.interop import ARRAY_KINDS
from kernelmark.case import Settings
from kernelmark.ops import OPERATIONS
from kernelmark.ops.base import Operation
from kernelmark.suite.expand import DEFAULTABLE
from kernelmark.suite.user_kernels import KERNEL_KEYS

Schema = dict[str, Any]

_SCALAR: Schema = {"type": ["string", "number", "boolean", "null"]}
_VARIABLE = r"\$\{"


def _or_list(item: Schema) -> Schema:
    return {"anyOf": [item, {"type": "array", "items": item, "minItems": 1}]}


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


def _params(ops: Iterable[type[Operation]]) -> Schema:
    found: dict[str, list[Schema]] = {}
    for field in (field for op in ops for field in dataclasses.fields(op)):
        found.setdefault(field.name, []).append(_field(field))
    return _mapping({name: _or_list({"anyOf": kinds}) for name, kinds in found.items()})


def _kernels(built_in: Schema) -> Schema:
    return _or_list({"anyOf": [built_in, {"$ref": "#/definitions/kernel"}]})


def _rules_of(op: type[Operation]) -> Schema:
    names = _one_of((kernel.name for kernel in op.kernels), otherwise=r"[*?\[]")
    params = _params([op])
    return {
        "if": {"properties": {"op": {"const": op.name}}, "required": ["op"]},
        "then": {
            "properties": {"params": params, "cases": _or_list(params), "kernels": _kernels(names)}
        },
    }


def suite_schema() -> Schema:
    keys = dict.fromkeys(DEFAULTABLE, _or_list(_SCALAR)) | {
        "params": {"type": "object"},
        "cases": _or_list({"type": "object"}),
        "kernels": _kernels({"type": "string"}),
        **{
            field.name: _field(field) | {"description": field.metadata["about"]}
            for field in dataclasses.fields(Settings)
        },
    }
    kernel_keys = dict.fromkeys(KERNEL_KEYS, _SCALAR) | {
        "arrays": _one_of(ARRAY_KINDS),
        "flags": {"type": ["string", "array"]},
        "defines": {"type": "object"},
    }
    suite = _mapping(
        {"op": _one_of((*OPERATIONS, "none"), otherwise=":"), **keys},
        allOf=list(map(_rules_of, OPERATIONS.values())),
    )
    top = {
        "defaults": _mapping(keys) | {"type": ["object", "null"]},
        "suites": {"type": "object", "minProperties": 1, "additionalProperties": suite},
    }
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "kernelmark suites",
        **_mapping(top, required=["suites"], patternProperties={"^x-": {}}),
        "definitions": {"kernel": _mapping(kernel_keys)},
    }

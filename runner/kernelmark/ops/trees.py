"""Arguments and results that may be tuples, lists and dicts of arrays."""

import contextlib
import numbers
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from kernelmark.kernels import Quantized
from kernelmark.model.formats import Array
from kernelmark.model.signature import Argument, Constant, Nested, Scaled
from kernelmark.ops.libraries import is_torch, library_of, tensor_of


def is_number(value: object) -> bool:
    return isinstance(value, numbers.Number | np.generic)


def leaves(value: object, name: str) -> Iterator[tuple[str, Any]]:
    """Each with a name made from its place. A dict's keys are names as they stand."""
    if isinstance(value, Mapping):
        for key, item in value.items():
            yield from leaves(item, str(key) if name == "out" else f"{name}_{key}")
    elif isinstance(value, tuple | list):
        for number, item in enumerate(value):
            yield from leaves(item, f"{name}{number}")
    elif value is not None:
        yield name, value


def template_of(
    value: object, name: str, is_array: Callable[[object], object] = library_of
) -> Argument:
    """The value, with each array replaced by the name that `leaves` gives it."""
    if is_array(value):
        return name
    if not any(is_array(leaf) for _, leaf in leaves(value, name)):
        return Constant(value)
    if isinstance(value, Mapping):
        names = (str(key) if name == "out" else f"{name}_{key}" for key in value)
        items = (
            template_of(item, n, is_array) for item, n in zip(value.values(), names, strict=True)
        )
        return Nested(tuple(items), tuple(value))
    assert isinstance(value, tuple | list)
    items = (template_of(item, f"{name}{number}", is_array) for number, item in enumerate(value))
    return Nested(tuple(items), is_list=isinstance(value, list))


def filled(template: Argument, array_named: Callable[[str], Array]) -> Any:
    if isinstance(template, str):
        return array_named(template)
    if isinstance(template, Constant):
        return template.value
    if isinstance(template, Scaled):
        codes, scales = array_named(template.codes), array_named(template.scales)
        return Quantized(codes, scales, template.format, template.shape)
    items = [filled(item, array_named) for item in template.items]
    if template.keys is not None:
        return dict(zip(template.keys, items, strict=True))
    return items if template.is_list else tuple(items)


def matched(template: Argument, value: Any, where: str = "") -> Iterator[tuple[str, Any]]:
    """The name and the value of each array in a result. Raises ValueError if its form differs."""
    if isinstance(template, str):
        if not (library_of(value) or is_number(value)):
            raise ValueError(f"{_form(value)}{where}, where an array or a number is expected")
        yield template, value
    elif isinstance(template, Scaled):
        if not isinstance(value, Quantized):
            raise ValueError(f"{_form(value)}, where a Quantized is expected")
        yield from ((template.codes, value.codes), (template.scales, value.scales))
    elif isinstance(template, Nested):
        if template.keys is not None and isinstance(value, Mapping):
            if set(value) != set(template.keys):
                raise ValueError(
                    f"the keys {list(value)}, where {list(template.keys)} are expected"
                )
            value = [value[key] for key in template.keys]
        if not isinstance(value, tuple | list) or len(value) != len(template.items):
            raise ValueError(
                f"{_form(value)}{where}, where {len(template.items)} results are expected"
            )
        for number, (item, part) in enumerate(zip(template.items, value, strict=True)):
            yield from matched(item, part, f" as result {number}")


def _form(value: object) -> str:
    if isinstance(value, tuple | list | Mapping):
        return f"{len(value)} result{'s' * (len(value) != 1)}"
    return (
        "None"
        if value is None
        else "one array"
        if library_of(value)
        else f"a {type(value).__name__}"
    )


def bytes_held(value: object, depth: int = 4) -> int:
    """In the arrays of a value, or of an object's attributes, such as a sparse matrix's."""
    if is_torch(value) and "sparse" in str(value.layout):  # type: ignore[attr-defined]
        value = _sparse_parts(value)
    if library_of(value):
        return tensor_of(value).distinct_bytes
    parts = getattr(value, "__dict__", value)
    parts = list(parts.values()) if isinstance(parts, Mapping) else parts
    if not (depth and isinstance(parts, tuple | list)):
        return 0
    return sum(bytes_held(part, depth - 1) for part in parts)


def _sparse_parts(tensor: Any) -> list[Array]:
    parts = []
    for name in (
        "_values",
        "_indices",
        "crow_indices",
        "col_indices",
        "ccol_indices",
        "row_indices",
    ):
        # Each layout has only some of them.
        with contextlib.suppress(RuntimeError):
            parts.append(getattr(tensor, name)())
    return parts if tensor.is_sparse else [tensor.values(), *parts]

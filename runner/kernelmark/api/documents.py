"""A suite that is given as a Python dict, as the tree that a suite file would give."""

from collections.abc import Mapping
from dataclasses import dataclass
from os import PathLike

import numpy as np

from kernelmark.api.pickling import pickled
from kernelmark.model.errors import UsageError
from kernelmark.suite.document import MAX_DEPTH, Entry, Node


@dataclass(frozen=True)
class Arguments:
    """The reference's arguments themselves, in the place of `inputs`."""

    values: object


def node_of(value: object, origin: str, depth: int = 0) -> Node:
    if depth > MAX_DEPTH:
        raise UsageError(f"{origin}: nested more than {MAX_DEPTH} deep")
    if isinstance(value, Mapping):
        entries = {
            str(key): Entry(Node(str(key), origin), node_of(item, origin, depth + 1))
            for key, item in value.items()
        }
        return Node(entries, origin)
    if isinstance(value, list | tuple | range):
        return Node([node_of(item, origin, depth + 1) for item in value], origin)
    if value is None or isinstance(value, str | int | float | np.number | PathLike):
        return Node(str(value).lower() if isinstance(value, bool | None) else str(value), origin)
    if not (callable(value) or isinstance(value, Arguments)):
        raise UsageError(
            f"{origin}: a suite cannot hold a {type(value).__name__}; give arrays as `args` of "
            "kernelmark.bench, or make them in an `inputs` function"
        )
    payload = pickled(value.values if isinstance(value, Arguments) else value, origin)
    return Node(payload.name, origin, payload=payload)

"""An operation that a suite defines by a reference function and its inputs."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from kernelmark.model.kernel import Function

REFERENCE_ROW = "reference"
IGNORES_INPUT = (
    "the problem's output hardly depends on its input, so a kernel can be right without doing "
    "the work"
)


@dataclass(frozen=True)
class Expression:
    """Python, in the suite's parameters, such as `fp32[rows, dim].T` or `8 * rows * dim`."""

    text: str
    origin: str  # `file:line`.


@dataclass(frozen=True)
class ArrayFile:
    path: Path
    key: str | None  # Which array, in a file of several.
    origin: str


@dataclass(frozen=True)
class SetTolerance:
    """How a problem set's own harness compares a result with the reference's."""

    absolute: float
    relative: float
    matched_share: float = 1.0
    error_cap: float | None = None
    allows_negative_infinity: bool = False


@dataclass(frozen=True)
class Definition:
    reference: Function
    arrays: str
    # Declared one by one; or a function that makes them; or, pickled, the arguments themselves.
    inputs: Mapping[str, Expression | ArrayFile] | Function
    flops: Expression | None = None
    is_backward: bool = False
    varies_data: bool = True  # Whether kernels are also checked on other values than these.
    origin: str = ""
    inputs_origin: str = ""
    set_tolerance: SetTolerance | None = None  # Only a problem of a problem set has one.

    def __hash__(self) -> int:
        return hash(self.origin)

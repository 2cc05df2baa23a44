"""What an operation says its outputs must be. The judge holds every kernel to it."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from kernelmark.model.formats import Array, Format
from kernelmark.ops.reference_runs import ReferenceRuns

FLOAT32_ROUNDOFF = 2.0**-24


@dataclass(frozen=True)
class Within:
    """Each element lies this near the exact one, with the output's rounding included."""

    bound: Array | float
    # What may still admit a result that is not, where the bound was not made for the data.
    otherwise: Callable[[], Derived] | None = None


@dataclass(frozen=True)
class RoundedFrom:
    """Each element, and each block's scale, is the rounding of a number this near the exact one."""

    bound: Array
    format: Format
    scale_rounding: str


@dataclass(frozen=True)
class OneOf:
    """Each element is that of one of these arrays, with the same sign of zero. NaNs are alike."""

    arrays: Sequence[Array]


@dataclass(frozen=True)
class Derived:
    """The error is of the size that the reference itself makes, as written or in that format."""

    runs: ReferenceRuns
    number: int  # Of the result among the reference's.
    rounding: str


Tolerance = Within | RoundedFrom | OneOf | Derived


@dataclass(frozen=True)
class Expected:
    """A part of one output."""

    exact: Array  # Floats are float64.
    tolerance: Callable[[str], Tolerance]  # Takes the kernel's `rounding`.
    index: tuple[slice, ...] = ()  # Where the part lies; by default it is the whole output.
    output: int = 0


def derived(runs: ReferenceRuns, outputs: Iterable[int]) -> list[Expected]:
    """`outputs` has the place of each result among the signature's."""
    return [
        Expected(runs.truth[number], functools.partial(Derived, runs, number), output=output)
        for number, output in enumerate(outputs)
    ]

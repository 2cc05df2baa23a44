"""A problem set's own check, whose verdict is recorded beside ours, and what it cannot see."""

from collections.abc import Sequence

import numpy as np

from kernelmark.model.definition import IGNORES_INPUT, SetTolerance
from kernelmark.model.formats import Array
from kernelmark.ops import libraries
from kernelmark.ops.compute import Compute

_ADMITS_OLD_ANSWERS = (
    "on the problem's own data its output hardly depends on its input: the set's own tolerance "
    "would pass the answer for other inputs"
)
_SAMPLE = 1 << 16


def passes(actual: Array, expected: Array, tolerance: SetTolerance, compute: Compute) -> bool:
    """Of flat arrays of values."""
    xp, matched = compute.xp, 0
    for span in compute.spans(expected.size):
        got, wanted = (array[span] * 1.0 for array in (actual, expected))
        is_excused = (got == wanted) & ((got < 0) if tolerance.allows_negative_infinity else False)
        if tolerance.matched_share == 1:
            is_excused = got == wanted  # As in `allclose`, where equal infinities are close.
        errors = xp.where(is_excused, 0, xp.abs(got - wanted))
        worst, cap = float(errors.max()), tolerance.error_cap
        if not worst < float("inf") or (cap is not None and worst > cap):
            return False
        bound = tolerance.absolute + tolerance.relative * xp.abs(wanted)
        matched += int((is_excused | (errors <= bound)).sum())
    return bool(matched >= tolerance.matched_share * expected.size)


def sample_of(results: Sequence[Array], compute: Compute) -> list[Array]:
    """With the extremes, which are all that changes in a sparse result such as a softmax."""
    xp, flats = compute.xp, (result.reshape(-1).real for result in results if result.size)
    parts = ((x[:: x.size // _SAMPLE | 1], x.min()[None], x.max()[None]) for x in flats)
    return [libraries.as_array(np, xp.concatenate(part)) for part in parts]


def blind_spot(
    usual: Sequence[Array],
    redrawn: Sequence[Array] | None,
    others: Sequence[Sequence[Array]],
    tolerance: SetTolerance,
) -> str | None:
    """From samples of the results on each dataset."""

    def is_alike(other: Sequence[Array]) -> bool:
        return all(passes(a, b, tolerance, Compute()) for a, b in zip(other, usual, strict=True))

    if others and all(map(is_alike, others)):
        return IGNORES_INPUT
    return _ADMITS_OLD_ANSWERS if redrawn and is_alike(redrawn) else None

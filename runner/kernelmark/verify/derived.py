"""A tolerance that nobody has to invent: the error that the reference itself makes.

An output has two errors against the float64 truth t: the root mean square, and the largest of
|error| / (|t| + rms(t)). A kernel's *multiple* is the larger of the two, each over the reference's.
"""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Iterator
from typing import NamedTuple

from kernelmark.model import dtypes
from kernelmark.model.formats import Array
from kernelmark.ops.compute import Compute
from kernelmark.ops.reference_runs import AS_WRITTEN, SIGNIFICANT_BITS, ReferenceRuns, rounded

# The multiples that count as accurate. A narrow format leaves little room between honest rounding
# and a plain mistake: in bf16, rounding at every step gives 2.2, and being 1% off gives 5.2.
_ACCURATE = ((2.0**-20, 16.0), (2.0**-10, 6.0), (2.0**-7, 3.5), (1.0, 2.0))
_ACCURATE_IN_NAMED_FORMAT = 3.5
# Beyond both of these a result is wrong: a multiple of the reference's error, and of bf16's.
_WRONG, _WRONG_IN_BF16 = 32.0, 4.0
_WITHOUT_TRUTH = 8.0  # The reference's own error, in roundings, where it cannot be measured.
_FEW_ELEMENTS = 64  # Too few to show the reference's usual error on one dataset.
_LARGEST_EXACT = 2048  # In TF32 and fp16.
_LARGEST_FP16 = 65504.0
_JUMP, _MOST_JUMPS = 30.0, 0.01


class Errors(NamedTuple):
    rms: float
    largest: float

    def over(self, usual: Errors) -> float:
        return max(self.rms / usual.rms, self.largest / usual.largest)

    def at_least(self, other: Errors) -> Errors:
        return Errors(max(self.rms, other.rms), max(self.largest, other.largest))


class Verdict(NamedTuple):
    off: Array | None = None  # For a wrong result, which elements are.
    bits_lost: float = 0.0  # Above zero for an inaccurate one.
    like_format: str | None = None  # The `rounding` under which that would be accurate.


class DerivedTolerance:
    """For one output on one dataset."""

    def __init__(self, runs: ReferenceRuns, number: int, dtype_name: str, compute: Compute) -> None:
        self._runs, self._number, self._compute, self._xp = runs, number, compute, compute.xp
        self._truth, self._written = (r[number].reshape(-1) for r in (runs.truth, runs.as_written))
        self._is_float = dtypes.kind_of(dtype_name) in ("float", "complex")
        self._in_format: dict[str, Errors] = {}
        self._ties: dict[str, Array] = {}
        if self._is_float:
            self._roundoff = dtypes.roundoff(dtype_name)
            # A Python number is a float64, whatever it was computed in.
            if runs.input_roundoff > self._roundoff and self._fits(self._written, 24):
                self._roundoff = max(self._roundoff, 2.0**-24)
            self._allowed = next(most for edge, most in _ACCURATE if self._roundoff <= edge)
            self._scale = self._rms(self._truth) or 1.0
            self._own = self._own_errors()

    def _fits(self, values: Array, bits: int) -> bool:
        return bool(((rounded(values, bits) == values) | (values != values)).all())

    def _finite(self, values: Array) -> Array:
        return self._xp.where(self._xp.isfinite(values), self._xp.abs(values), 0)

    def _rms(self, values: Array) -> float:
        sizes = self._finite(values)
        peak = float(sizes.max()) if sizes.size else 0.0
        return peak and peak * math.sqrt(float(((sizes / peak) ** 2).mean()))

    def _distances(self, values: Array, span: slice) -> Array:
        """Infinite where a value is not finite, unless the reference's is the same."""
        xp, actual, truth = self._xp, values[span], self._truth[span]
        distances = xp.abs(actual - truth)
        if xp.isfinite(distances).all():
            return distances
        written = self._written[span]
        agrees = (actual == truth) | (actual == written)
        agrees |= xp.isnan(actual) & (xp.isnan(truth) | xp.isnan(written))
        return xp.where(xp.isfinite(distances), distances, xp.where(agrees, 0, math.inf))

    def _relative(self, distances: Array, span: slice) -> Array:
        return distances / (self._finite(self._truth[span]) + self._scale)

    def _errors(self, values: Array) -> Errors:
        def of_span(span: slice) -> tuple[float, float]:
            distances = self._distances(values, span)
            squares = float(((distances / self._scale) ** 2).sum())
            return squares, float(self._relative(distances, span).max())

        parts = self._compute.map(of_span, self._compute.spans(self._truth.size)) or [(0.0, 0.0)]
        mean_square = sum(squares for squares, _ in parts) / max(1, self._truth.size)
        return Errors(math.sqrt(mean_square), max(largest for _, largest in parts))

    def _own_errors(self) -> Errors:
        runs, floor = self._runs, self._roundoff / 2
        if not runs.has_truth and self._roundoff < 2.0**-20:
            floor *= _WITHOUT_TRUTH
        own = self._errors(self._written)
        if self._truth.size < _FEW_ELEMENTS:
            draws = [(t[self._number], w[self._number]) for t, w in runs.redrawn()]
            errors = [own.rms, *(self._rms(w - t) / self._scale for t, w in draws)]
            own = own.at_least(Errors(max(errors), max(errors) / 2))
        return own.at_least(Errors(floor, floor))

    def _usual_errors(self, rounding: str) -> Errors:
        if rounding not in SIGNIFICANT_BITS or 2.0 ** -SIGNIFICANT_BITS[rounding] <= self._roundoff:
            return self._own
        if rounding not in self._in_format:
            values = self._runs.in_format(rounding)[self._number].reshape(-1)
            errors = self._errors(self._xp.where(self._xp.isfinite(values), values, self._truth))
            floor = 2.0 ** -SIGNIFICANT_BITS[rounding] / 2
            if self._truth.size < _FEW_ELEMENTS:
                # One draw may have been lucky, but the reference's own error shows the condition.
                floor *= max(1.0, min(self._own.rms / self._roundoff, 16.0))
            self._in_format[rounding] = errors.at_least(self._own).at_least(Errors(floor, floor))
        return self._in_format[rounding]

    def _excess(self, errors: Errors, rounding: str) -> float:
        """Above one, the errors are too large for that rounding."""
        usual = self._usual_errors(rounding)
        allowed = self._allowed if usual is self._own else _ACCURATE_IN_NAMED_FORMAT
        if rounding == "fp32":
            allowed = max(allowed, _ACCURATE[0][1])
        # The largest error varies more between honest kernels than the mean does.
        return errors.over(Errors(allowed * usual.rms, max(allowed, 7.0) * usual.largest))

    def _nearby(self, roundoff: float) -> Iterator[Array]:
        distance = 16 * max(roundoff, 2.0**-53)
        for results in self._runs.nearby(min(distance, 2.0**-6)):
            yield results[self._number].reshape(-1)

    def _is_near_tie(self, rounding: str) -> Array:
        """Elements that jump when the inputs move a little, as at a threshold or in an argmax."""
        if rounding not in self._ties:
            declared = 2.0 ** -SIGNIFICANT_BITS.get(rounding, 53)
            self._ties[rounding] = self._jumps(max(self._runs.input_roundoff, declared))
        return self._ties[rounding]

    def _jumps(self, roundoff: float) -> Array:
        xp, jumps = self._xp, self._written != self._truth
        if not self._is_float:
            return functools.reduce(
                lambda j, near: j | (near != self._truth), self._nearby(roundoff), jumps
            )
        moves = functools.reduce(
            xp.maximum,
            (self._finite(near - self._truth) for near in self._nearby(roundoff)),
            0 * jumps,
        )
        moves = self._relative(moves, slice(None))
        typical = float(xp.sort(moves)[int((1 - _MOST_JUMPS) * (moves.size - 1))])
        return moves > _JUMP * max(typical, 16 * roundoff)

    def judge(self, actual: Array, rounding: str) -> Verdict:
        xp = self._xp
        if not self._is_float:
            if (off := (actual != self._truth) & (actual != self._written)).any():
                low, high = (int(end) for end in (self._truth.min(), self._truth.max()))
                is_plausible = (low - (high - low) <= 1.0 * actual) & (
                    1.0 * actual <= 2 * high - low
                )
                off &= ~(self._is_near_tie(rounding) & is_plausible)
            return Verdict(off if off.any() else None)
        errors = self._errors(actual)
        if math.isinf(errors.rms):
            actual = self._without_fp16_overflow(actual)
            errors = self._errors(actual)
        if self._is_exact_in_any_format and (off := self._inexact(actual)).any():
            return Verdict(off)
        if self._excess(errors, rounding) > 1 and math.isfinite(errors.rms):
            actual = xp.where(self._is_near_tie(rounding), self._truth, actual)
            errors = self._errors(actual)
        if self._excess(errors, rounding) <= 1:
            return Verdict()
        most = Errors(*(_WRONG_IN_BF16 * error for error in self._errors_in_bf16))
        most = Errors(most.rms, 2 * most.largest).at_least(Errors(*(_WRONG * e for e in self._own)))
        if errors.over(most) > 1:
            relative = self._relative(self._distances(actual, slice(None)), slice(None))
            edge = min(most.rms, 16 * self._usual_errors(rounding).largest, float(relative.max()))
            if errors.rms <= most.rms or math.isinf(errors.rms):
                edge = most.largest  # A few elements are to blame, so point at those alone.
            return Verdict(relative >= edge)
        # TF32 and fp16 have the same significand, but only the latter is a type of results.
        names = (n for n in SIGNIFICANT_BITS if n != "tf32" or not self._fits(actual, 11))
        like = next((name for name in names if self._excess(errors, name) <= 1), None)
        return Verdict(None, math.log2(errors.over(self._usual_errors(rounding))), like)

    @functools.cached_property
    def _errors_in_bf16(self) -> Errors:
        """The most that bf16 arithmetic explains, which parts inaccurate from wrong."""
        errors, roundoff = self._usual_errors("bf16"), 2.0 ** -SIGNIFICANT_BITS["bf16"]
        if self._runs.input_roundoff == roundoff:
            # Rounding bf16 inputs changes nothing, so moving them must stand in for the rounding
            # of steps that the reference keeps in float32, such as attention's scores.
            for results in itertools.islice(self._runs.nearby(roundoff), 1):
                near = results[self._number].reshape(-1)
                near = self._xp.where(self._xp.isfinite(near), near, self._truth)
                errors = errors.at_least(self._errors(near))
        return errors

    def _without_fp16_overflow(self, actual: Array) -> Array:
        """Rounding to fp16 makes a large result infinite. That is the format's doing, not a bug."""
        xp, bits = self._xp, SIGNIFICANT_BITS["fp16"]
        if self._roundoff >= 2.0**-bits or actual.dtype.kind != "f" or not self._fits(actual, bits):
            return actual
        if float(self._finite(actual).max()) > _LARGEST_FP16:
            return actual
        is_too_large = xp.sign(actual) * self._truth > _LARGEST_FP16 * (1 - 2.0**-8)
        return xp.where(xp.isinf(actual) & is_too_large, rounded(self._truth, bits), actual)

    @functools.cached_property
    def _is_exact_in_any_format(self) -> bool:
        """Then a dropped term shows plainly, where otherwise it could pass for rounding."""
        xp, truth = self._xp, self._truth
        is_small = (
            self._roundoff < 2.0**-20 and self._scale < _LARGEST_EXACT and self._runs.is_whole
        )
        return is_small and bool(((xp.rint(truth) == truth) & (truth == self._written)).all())

    def _inexact(self, actual: Array) -> Array:
        xp = self._xp
        off = (xp.abs(actual - self._truth) >= 0.5) & (xp.abs(self._truth) <= _LARGEST_EXACT)
        if not off.any():
            return off
        # A result that is itself in a narrow format has been rounded.
        return off & (actual != rounded(self._truth, 8)) & ~self._is_near_tie(AS_WRITTEN)

    @functools.cached_property
    def proves_nothing(self) -> bool:
        """Whether zeros, a constant or an input would count as accurate without being right."""
        xp, truth = self._xp, self._truth
        if not self._is_float:
            return False
        if not (finite := xp.isfinite(truth)).any():
            return bool(truth.size)
        if self._allowed * self._own.rms < 1e-3:
            return False
        mean = truth[finite].mean()
        inputs = (x.reshape(-1) for x in self._runs.float_inputs() if x.size == truth.size)
        guesses = [xp.zeros_like(truth), xp.full_like(truth, mean), *inputs]
        return any(
            errors.rms > self._roundoff and self._excess(errors, AS_WRITTEN) <= 1
            for errors in map(self._errors, guesses)
        )

"""The one judge: it holds a kernel's outputs to what the operation expects of them."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from kernelmark.model import dtypes
from kernelmark.model.errors import Mismatch
from kernelmark.model.formats import Array
from kernelmark.model.values import show_value
from kernelmark.ops.compute import Compute
from kernelmark.ops.contract import Operation
from kernelmark.ops.expected import Derived, Expected, OneOf, RoundedFrom, Tolerance, Within
from kernelmark.ops.matrix import Matrix
from kernelmark.ops.numbers import values_of, values_per_item
from kernelmark.verify import tolerances
from kernelmark.verify.derived import DerivedTolerance, Verdict

# About a hundred float32 roundings; no careful kernel with a float32 output comes near it.
INACCURATE_ABOVE = 1e-5
# An element of a reference is at most two float64 values.
_BYTES_PER_EXPECTED = 16


@dataclass(frozen=True)
class Accuracy:
    relative_error: float = 0.0
    # Within the algorithm's bound, but far worse than the output's format allows.
    inaccurate: bool = False
    # For a derived tolerance: how far from accurate, and the `rounding` that would describe it.
    bits_lost: float = 0.0
    like_format: str | None = None
    # False if zeros, a constant or an input would have passed as well.
    is_proof: bool = True

    def worst(self, other: Accuracy) -> Accuracy:
        poorer = max(self, other, key=lambda accuracy: (accuracy.inaccurate, accuracy.bits_lost))
        error = max(self.relative_error, other.relative_error)
        return replace(poorer, relative_error=error, is_proof=self.is_proof or other.is_proof)


class _Norms(NamedTuple):
    """Euclidean norms of a part, over the elements whose error is finite."""

    error: float
    exact: float
    accurate_error: float  # The most that still counts as accurate in the output's format.
    verdict: Verdict | None = None
    is_proof: bool = True


class Judge:
    """For one dataset. It keeps as much of the reference as there is room for."""

    def __init__(self, op: Operation, inputs: Sequence[Array], compute: Compute) -> None:
        self._op, self._inputs, self._compute = op, inputs, compute
        self._signature = op.signature()
        self._parts = op.parts_of(inputs, compute)
        self._kept: dict[int, Sequence[Expected]] = {}
        # For each part that is kept, by the number of the reference's result.
        self._derived: dict[int, dict[int, DerivedTolerance]] = {}
        self._room = compute.cache_bytes
        # Now, so that a reference that fails does so before any kernel has been called.
        compute.map(self._expect, range(len(self._parts))[:1])

    def _expect(self, number: int) -> Sequence[Expected]:
        if number in self._kept:
            return self._kept[number]
        expected = self._op.expect(self._inputs, self._parts[number], self._compute)
        if self._room > 0:
            self._room -= _BYTES_PER_EXPECTED * sum(part.exact.size for part in expected)
            self._kept[number], self._derived[number] = expected, {}
        return expected

    def __call__(self, outputs: Sequence[Array], rounding: str) -> Accuracy:
        """Raises Mismatch."""
        signature = self._signature
        names = (*signature.inputs, *signature.outputs)
        arrays = dict(zip(names, (*self._inputs, *outputs), strict=True))

        def judge_part(number: int) -> list[_Norms]:
            expected = self._expect(number)
            made = self._derived.get(number, {})
            return [n for e in expected for n in self._judge(arrays, e, rounding, made)]

        parts = [n for part in self._compute.map(judge_part, range(len(self._parts))) for n in part]
        if not parts:
            return Accuracy()
        error, exact, accurate = (math.hypot(*n) for n in zip(*(p[:3] for p in parts), strict=True))
        # Where the exact result is zero, the absolute error stands in.
        relative = error / exact if exact else error
        is_proof = any(part.is_proof for part in parts)
        if verdicts := [part.verdict for part in parts if part.verdict]:
            _, bits, like = max(verdicts, key=lambda verdict: verdict.bits_lost)
            return Accuracy(relative, bits > 0, bits, like, is_proof)
        return Accuracy(
            relative, error > (accurate if exact else INACCURATE_ABOVE), is_proof=is_proof
        )

    def _judge(
        self,
        arrays: dict[str, Array],
        expected: Expected,
        rounding: str,
        made: dict[int, DerivedTolerance],
    ) -> list[_Norms]:
        tolerance = expected.tolerance(rounding)
        try:
            return self._hold_to(tolerance, arrays, expected, made)
        except Mismatch:
            if not (isinstance(tolerance, Within) and tolerance.otherwise):
                raise
        return self._hold_to(tolerance.otherwise(), arrays, expected, made)

    def _hold_to(
        self,
        tolerance: Tolerance,
        arrays: dict[str, Array],
        expected: Expected,
        made: dict[int, DerivedTolerance],
    ) -> list[_Norms]:
        xp, exact = self._compute.xp, expected.exact
        name, tensor = list(self._signature.outputs.items())[expected.output]
        assert tensor
        corner = [span.start for span in expected.index] + [0] * (exact.ndim - len(expected.index))

        def measure(actual: Array, passed: Array, span: slice, roundoff: float) -> _Norms:
            flat = exact.reshape(-1)[span]
            if flat.size and (bad := tolerances.first_false(xp, passed.reshape(-1))) is not None:
                offsets = np.unravel_index(span.start + bad[0], exact.shape)
                index = [start + int(at) for start, at in zip(corner, offsets, strict=True)]
                wanted = tolerance.arrays[0].reshape(-1) if isinstance(tolerance, OneOf) else flat
                where = f"in {name}, " * (sum(map(bool, self._signature.outputs.values())) > 1)
                found = where + _describe(index, wanted[bad], actual.reshape(-1)[bad])
                if isinstance(tolerance, Derived) and passed.size > 1:
                    near = " around it" * bool(expected.index)
                    share = 100 * (1 - float(passed.mean()))
                    found += f"; {share:.3g}% of the elements{near} are off"
                raise Mismatch(found)
            return _norms(xp, actual.reshape(-1), flat, max(roundoff, INACCURATE_ABOVE))

        whole = slice(0, None)
        if isinstance(tolerance, RoundedFrom):
            scaled = self._signature.scaled(name)
            scales = arrays[scaled.scales] if scaled else None
            rows, columns = expected.index
            output = Matrix(xp, tolerance.format, arrays[name], scales, columns.stop)
            actual = (tile := output.tile((rows, columns))).values()
            passed = tolerances.rounded_from(tile, actual, exact, tolerance, corner)
            return [measure(actual, passed, whole, 2.0 ** -(tolerance.format.mantissa_bits + 1))]

        dtype = tensor.dtype_name
        stored = xp.ascontiguousarray(arrays[name][(*expected.index, ...)]).reshape(-1)
        is_whole_number = dtypes.kind_of(dtype) in ("integer", "bool")
        roundoff = 1.0 if is_whole_number else dtypes.roundoff(dtype)
        if isinstance(tolerance, Derived):
            if tolerance.number not in made:
                made[tolerance.number] = DerivedTolerance(
                    tolerance.runs, tolerance.number, dtype, self._compute
                )
            derived, actual = made[tolerance.number], values_of(xp, stored, dtype)
            verdict = derived.judge(actual, tolerance.rounding)
            norms = measure(
                actual, xp.ones(1, bool) if verdict.off is None else ~verdict.off, whole, 0
            )
            return [norms._replace(verdict=verdict, is_proof=not derived.proves_nothing)]
        if isinstance(tolerance, OneOf):
            actual = values_of(xp, stored, dtype)
            passed = tolerances.one_of(xp, actual, [a.reshape(-1) for a in tolerance.arrays])
            return [measure(actual, passed, whole, roundoff)]

        assert isinstance(tolerance, Within)
        # A user's reference is one large part, so it is judged a chunk at a time.
        per_item, bound = values_per_item(dtype), _flat(xp, tolerance.bound)
        exact = xp.ascontiguousarray(exact).reshape(exact.shape)

        def judge_span(span: slice) -> _Norms:
            actual = values_of(xp, stored[span.start // per_item : span.stop // per_item], dtype)
            allowed = bound[span] if xp.ndim(bound) else bound
            passed = tolerances.within(xp, actual, exact.reshape(-1)[span], allowed)
            return measure(actual, passed, span, roundoff)

        return self._compute.map(judge_span, self._compute.spans(exact.size))


def _flat(xp: Any, bound: Any) -> Any:
    """One number if all the elements share it, and otherwise one for each."""
    if not xp.ndim(bound) or not bound.size:
        return bound
    return bound.reshape(-1) if any(bound.strides) else bound[(0,) * bound.ndim]


def _describe(index: Sequence[int], expected: Array, actual: Array) -> str:
    where = f"first bad index {index[0] if len(index) == 1 else list(index)}: " if index else ""
    return f"{where}expected {show_value(expected.item())}, actual {show_value(actual.item())}"


def _norm(xp: Any, values: Array) -> float:
    if 1e-200 < (squares := float((values * values).sum())) < math.inf or not values.any():
        return math.sqrt(squares)
    # The squares overflowed or underflowed.
    peak = float(xp.abs(values).max())
    return peak * math.sqrt(float(((values / peak) ** 2).sum()))


def _norms(xp: Any, actual: Array, exact: Array, accurate_share: float) -> _Norms:
    if exact.dtype.kind != "c":
        exact = exact.astype(np.float64, copy=False)
    error = actual - exact
    if error.dtype.kind == "c":
        error, exact = xp.abs(error), xp.abs(exact)
    if not math.isfinite(error_norm := _norm(xp, error)):
        finite = xp.isfinite(error)
        error_norm, exact = _norm(xp, xp.where(finite, error, 0)), xp.where(finite, exact, 0)
    exact_norm = _norm(xp, exact)
    return _Norms(error_norm, exact_norm, accurate_share * exact_norm)

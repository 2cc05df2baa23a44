"""Running minima and maxima within waves of 32 lanes, each split into partitions by masks."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from kernelmark.kernels.scans import WAVE, WAVE_DTYPES, read_function, wave_ints
from kernelmark.model import values
from kernelmark.model.case import read_with
from kernelmark.model.dtypes import DType
from kernelmark.model.formats import Array
from kernelmark.model.kernel import Kernel
from kernelmark.model.signature import Scalar, Tensor
from kernelmark.ops.compute import Compute
from kernelmark.ops.contract import Arrays, Operation
from kernelmark.ops.expected import Expected, OneOf
from kernelmark.ops.kernel_lists import native, peer
from kernelmark.ops.numbers import values_of

_PARTITIONS = 4


def _read_components(text: str) -> int:
    """A count, or a matrix's shape such as 4x4."""
    return math.prod(map(values.count, text.lower().split("x")))


def _in_waves(op: WavePrefix, scan: Callable[[Array, Array], object]) -> Callable[..., object]:
    """Applies a scan along axis 1 to the whole waves, and then to the short one."""
    whole = op.n // WAVE * WAVE
    both = ((slice(whole), WAVE), (slice(whole, None), op.n - whole))
    parts = [(span, lanes) for span, lanes in both if range(op.n)[span]]

    def wave_prefix(x: Array, out: Array) -> None:
        for span, lanes in parts:
            source, target = (a[span].reshape(-1, lanes, op.components) for a in (x, out))
            if op.mode == "exclusive":
                target[:, 0] = op.identity
                source, target = source[:, :-1], target[:, 1:]
            if source.shape[1]:
                scan(source, target)

    return wave_prefix


def _with_numpy(op: WavePrefix) -> Callable[..., object]:
    function = np.maximum if op.fn == "max" else np.minimum
    return _in_waves(op, lambda x, out: function.accumulate(x, axis=1, dtype=x.dtype, out=out))


def _with_torch(op: WavePrefix) -> Callable[..., object]:
    import torch

    function = torch.cummax if op.fn == "max" else torch.cummin
    return _in_waves(op, lambda x, out: out.copy_(function(x, dim=1).values))


_UNMASKED = {"masks": ("full",)}
_TORCH_TAKES = _UNMASKED | {"dtype": tuple(d for d in WAVE_DTYPES if d[0] != "u" or d == "uint8")}


@dataclass(frozen=True)
class WavePrefix(Operation):
    name = "wave_prefix"
    kernels = (
        *native(name, "cpu.tuned", threaded=True),
        peer("cpu.numpy", "numpy", _with_numpy, rounding="library", requires=_UNMASKED),
        peer("cpu.torch", "torch", _with_torch, rounding="library", requires=_TORCH_TAKES),
        *native(name, "gpu.plain", "gpu.tuned"),
        peer("cuda.torch", "torch.cuda", _with_torch, rounding="library", requires=_TORCH_TAKES),
    )

    n: int = read_with(values.count_or_bytes)
    fn: str = read_with(read_function, default="max")
    mode: str = read_with(values.Choice("inclusive", "exclusive"), default="inclusive")
    dtype: str = read_with(values.Choice(*WAVE_DTYPES), default="int32")
    components: int = read_with(_read_components, default=1)
    masks: str = read_with(values.Choice("full", "split", "scattered"), default="full")

    @property
    def _element(self) -> DType:
        return WAVE_DTYPES[self.dtype]

    @property
    def _range(self) -> tuple[float, float]:
        if self._element.kind == "f":
            return -math.inf, math.inf
        return np.iinfo(self._element).min, np.iinfo(self._element).max

    @property
    def identity(self) -> float:
        return self._range[self.fn == "min"]

    @property
    def _lanes(self) -> Tensor:
        return Tensor(self._element, (self.n, self.components)[: 1 + (self.components > 1)])

    def inputs(self) -> Arrays:
        return {
            "x": self._lanes,
            "masks": None if self.masks == "full" else Tensor("uint32", self.n),
        }

    def outputs(self) -> Arrays:
        return {"out": self._lanes}

    def scalars(self) -> dict[str, Scalar]:
        names = ("n", "components", "value_bytes", "value_kind", "is_max", "is_exclusive")
        ints = wave_ints(
            (self.n, self.components), self._element, self.fn, self.mode == "exclusive"
        )
        return dict(zip(names, ints, strict=True))

    def arguments(self) -> tuple[str, ...]:
        return ("x", "out") if self.masks == "full" else ("x", "out", "masks")

    def parts(self, compute: Compute) -> list[slice]:
        # Four chunks at once, since the reference takes 32 short steps through each.
        return compute.spans(self.n, max(1, 4 * compute.chunk // (WAVE * self.components)) * WAVE)

    def _values(self, xp: Any, lanes: int, rng: Any) -> Array:
        """Noise on a slope across the type's range: the scan keeps changing, yet is no copy."""
        slope = (xp.arange(lanes) % WAVE * (0.7 / WAVE))[:, None]
        fractions = slope + 0.3 * rng.random((lanes, self.components))
        fractions = fractions if self.fn == "max" else 0.999 - 0.999 * fractions
        low, high = (-1000, 1000) if self._element.kind == "f" else self._range
        return (float(low) + fractions * float(high - low)).astype(self._element)

    def _masks(self, xp: Any, waves: int, rng: Any) -> Array:
        lanes = xp.arange(WAVE, dtype=np.uint32)
        if self.masks == "split":
            cuts = rng.integers(1, WAVE, (_PARTITIONS - 1, waves, 1), dtype=np.int32)
            labels = (lanes >= cuts).sum(axis=0)
        else:
            labels = rng.integers(0, _PARTITIONS, (waves, WAVE), dtype=np.int32)
        members = (labels == label for label in range(_PARTITIONS))
        return sum(m * (m * (np.uint32(1) << lanes)).sum(axis=1, keepdims=True) for m in members)

    def fill(self, inputs: Sequence[Array], compute: Compute) -> None:
        x, masks = inputs[0].reshape(self.n, -1), inputs[1]

        def write(span: slice, rng: Any) -> None:
            lanes = span.stop - span.start
            x[span] = self._values(compute.xp, lanes, rng)
            if masks is not None:
                masks[span] = self._masks(compute.xp, -(-lanes // WAVE), rng).ravel()[:lanes]

        compute.generate(write, self.parts(compute))
        if masks is not None and self.n % WAVE:
            masks[self.n // WAVE * WAVE :] &= np.uint32((1 << self.n % WAVE) - 1)

    def free_inputs(self) -> list[bool]:
        return [True]

    def other_datasets(self) -> dict[str, Operation]:
        return {"extreme values": self.as_a(_ExtremeValues)}

    def _beats(self, xp: Any, challenger: Array, holder: Array) -> Array:
        """False for a NaN challenger."""
        low, high = (holder, challenger) if self.fn == "max" else (challenger, holder)
        if self._element.kind != "f":
            return low < high
        return (low < high) | ((low == high) & xp.signbit(low) & ~xp.signbit(high))

    def _scan(self, xp: Any, x: Array, masks: Array | None) -> Array:
        """Of [lanes, components]. Each lane starts from the one before it in its partition."""
        waves = -(-len(x) // WAVE)

        def by_lane(array: Array) -> Array:
            whole = xp.zeros((waves * WAVE, *array.shape[1:]), array.dtype)
            whole[: len(array)] = array
            return whole.reshape(waves, WAVE, *array.shape[1:]).swapaxes(0, 1).copy()

        # CuPy would flush float32 subnormals in a comparison, and NumPy's float16 is slow.
        own = by_lane(values_of(xp, x, self._element.name))
        inclusive = xp.full((1 + WAVE, *own.shape[1:]), own.dtype.type(self.identity))
        exclusive = xp.empty_like(own)
        masks, wave_numbers = None if masks is None else by_lane(masks), xp.arange(waves)
        for lane in range(WAVE):
            before = inclusive[lane]
            if masks is not None:
                lower = (masks[lane] & np.uint32((1 << lane) - 1)).astype(np.float64)
                before = inclusive[xp.frexp(lower)[1], wave_numbers]
            exclusive[lane] = before
            inclusive[1 + lane] = xp.where(self._beats(xp, own[lane], before), own[lane], before)
        result = exclusive if self.mode == "exclusive" else inclusive[1:]
        return result.swapaxes(0, 1).reshape(-1, self.components)[: len(x)]

    def expect(self, inputs: Sequence[Array], part: slice, compute: Compute) -> list[Expected]:
        x, masks = inputs[0][part], None if inputs[1] is None else inputs[1][part]
        exact = self._scan(compute.xp, x.reshape(len(x), -1), masks).reshape(x.shape)
        return [Expected(exact, lambda rounding: OneOf([exact]), (part,))]


@dataclass(frozen=True)
class _ExtremeValues(WavePrefix):
    """Any bits at all, with the type's limits, zeros of both signs and NaN made common."""

    def applies_to(self, kernel: Kernel) -> bool:
        # Libraries spread NaN, and take the two zeros as equal.
        return kernel.rounding != "library" or self._element.kind != "f"

    def _values(self, xp: Any, lanes: int, rng: Any) -> Array:
        count, size = lanes * self.components, self._element.itemsize
        words = rng.integers(0, 1 << 32, -(-count * size // 4), dtype=np.int64).astype(np.uint32)
        anything = words.view(self._element)[:count]
        extremes = [self.identity, self.identity, 0, *self._range]
        if self._element.kind == "f":
            extremes += [-0.0, -0.0, 0.0, math.nan, math.nan, -math.nan]
        choices = rng.integers(0, 2 * len(extremes), count, dtype=np.int32)
        chosen = xp.asarray(np.array(extremes, self._element))[choices // 2]
        return xp.where(choices % 2 == 0, chosen, anything).reshape(lanes, -1)

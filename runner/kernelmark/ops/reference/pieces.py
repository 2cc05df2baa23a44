"""Running a reference in pieces, where the whole would not fit in memory."""

import gc
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from kernelmark.model.formats import Array

Run = Callable[[Sequence[Array]], list[Array]]


def _attempt(run: Run, inputs: Sequence[Array]) -> list[Array] | None:
    """None if memory ran out."""
    results = None
    try:
        results = run(inputs)
    except MemoryError:
        pass
    except RuntimeError as error:
        # torch has no MemoryError.
        if not any(words in str(error) for words in ("out of memory", "can't allocate memory")):
            raise
    if results is None:
        gc.collect()
    # torch would keep its temporaries' memory from CuPy, and from the kernels' processes.
    if torch := sys.modules.get("torch"):
        torch.cuda.empty_cache()
    return results


def _splits(inputs: Sequence[Array]) -> Iterator[tuple[int, list[bool]]]:
    """An axis of the largest input, and which inputs are cut along it: a batch, or else rows."""
    largest = max(inputs, key=lambda array: array.size)
    for axis, size in enumerate(largest.shape):
        alike = [array.shape[: axis + 1] == largest.shape[: axis + 1] for array in inputs]
        if size > 1:
            yield axis, alike
        if size > 1 and sum(alike) > 1:
            yield axis, [number == alike.index(True) for number in range(len(inputs))]


def in_pieces(xp: Any, run: Run, inputs: Sequence[Array]) -> list[Array]:
    """Whole if it fits. A way to cut it counts only if it gives the whole's result on a sample."""
    results = _attempt(run, inputs)
    if results is None and xp is not np:
        # Nor does CuPy leave its own to torch.
        xp.get_default_memory_pool().free_all_blocks()
        results = _attempt(run, inputs)
    if results is not None:
        return results
    for axis, is_cut in _splits(inputs) if inputs else ():

        def piece(
            start: int, stop: int, axis: int = axis, is_cut: list[bool] = is_cut
        ) -> list[Array]:
            index = (*[slice(None)] * axis, slice(start, stop))
            cut = [x[index] if cuts else x for x, cuts in zip(inputs, is_cut, strict=True)]
            return in_pieces(xp, run, cut)

        size = inputs[is_cut.index(True)].shape[axis]
        if (sums := _ways_to_join(xp, piece, axis, size)) is not None:
            step = -(-size // 4)
            parts = [piece(start, start + step) for start in range(0, size, step)]
            return [
                _join(xp, ps, axis, s) for ps, s in zip(zip(*parts, strict=True), sums, strict=True)
            ]
    raise MemoryError("it does not fit, even in pieces")


def _join(xp: Any, pieces: Sequence[Array], axis: int, is_sum: bool) -> Array:
    return sum(pieces) if is_sum else xp.concatenate(pieces, axis)


def _ways_to_join(
    xp: Any, piece: Callable[[int, int], list[Array]], axis: int, size: int
) -> list[bool] | None:
    """For each output, whether pieces add up, as a weight's gradients do. None if neither works."""
    try:
        first, second = piece(0, 1), piece(1, 2)
        if size == 2:
            # There is no smaller sample than the whole, so each output must follow the cut.
            is_cut = all(a.ndim > axis and a.shape[axis] == 1 for a in first)
            return [False] * len(first) if is_cut else None
        both = piece(0, 2)
    except (MemoryError, ValueError, RuntimeError, IndexError):
        return None
    sums = [a.shape == whole.shape for a, whole in zip(first, both, strict=True)]
    for a, b, whole, is_sum in zip(first, second, both, sums, strict=True):
        if not is_sum and a.ndim <= axis:
            return None
        joined = _join(xp, (a, b), axis, is_sum)
        if joined.shape != whole.shape or not _is_close(xp, joined, whole):
            return None
    return sums


def _is_close(xp: Any, actual: Array, expected: Array) -> bool:
    return bool(xp.allclose(actual, expected, 0, 0.02 * float(xp.abs(expected).max()), True))

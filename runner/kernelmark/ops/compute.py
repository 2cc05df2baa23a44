"""Array code that runs in chunks, with NumPy or CuPy, wherever the data lives."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from kernelmark.model.formats import BLOCK

Item = TypeVar("Item")
Result = TypeVar("Result")

Tile = tuple[slice, slice]

WHOLE_ELEMENTS = 1 << 29


@dataclass(frozen=True)
class Compute:
    xp: Any = np
    chunk: int = 1 << 16  # Elements; a multiple of BLOCK.
    threads: int = 1
    seed: int = 0
    # How much of a reference may be kept. The rest is worked out again for each distinct output.
    cache_bytes: int = 160 << 20
    # A reference function whose arrays hold more than this is judged in parts.
    whole_elements: int = WHOLE_ELEMENTS

    def spans(self, count: int, length: int | None = None) -> list[slice]:
        length = length or self.chunk
        return [slice(start, min(start + length, count)) for start in range(0, count, length)]

    def tiles(self, rows: int, width: int) -> list[Tile]:
        """Whole rows where they fit in a chunk, and otherwise parts of a row cut between blocks."""
        bands = self.spans(rows, max(1, self.chunk // max(width, BLOCK)))
        return [(band, span) for band in bands for span in self.spans(width)]

    def map(self, function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
        """In order. If several calls raise, so does this, with the first one's exception."""

        def run(part: slice) -> list[Result]:
            with np.errstate(all="ignore"):
                return [function(item) for item in items[part]]

        if self.threads == 1 or len(items) <= 1:
            return run(slice(None))
        parts = self.spans(len(items), -(-len(items) // self.threads))
        with ThreadPoolExecutor(self.threads) as pool:
            return [result for part in pool.map(run, parts) for result in part]

    def generate(
        self, write: Callable[[Item, Any], object], items: Sequence[Item], stream: int = 0
    ) -> None:
        """Calls `write(item, rng)`. The numbers depend on the seed and `stream`, not on threads."""
        batch = 16  # Items that share a generator, since making one is slow.

        def write_batch(part: slice) -> None:
            (seed,) = np.random.SeedSequence([self.seed, stream, part.start]).generate_state(1)
            rng = self.xp.random.default_rng(int(seed))
            for item in items[part]:
                write(item, rng)

        self.map(write_batch, self.spans(len(items), batch))

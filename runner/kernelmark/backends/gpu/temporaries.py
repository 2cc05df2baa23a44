"""The most GPU memory that a call takes from CuPy's and torch's allocators at once."""

import sys
from collections.abc import Callable
from typing import Any


def peak_bytes(cupy: Any, call: Callable[[], object]) -> int:
    class Watch(cupy.cuda.MemoryHook):  # type: ignore[misc]
        name = "kernelmark"
        held = peak = 0

        def malloc_postprocess(self, mem_size: int, **others: object) -> None:
            self.held += mem_size
            self.peak = max(self.peak, self.held)

        def free_postprocess(self, mem_size: int, **others: object) -> None:
            self.held -= mem_size

    torch = sys.modules.get("torch")
    cuda = torch.cuda if torch and torch.cuda.is_initialized() else None
    before = 0
    if cuda:
        cuda.reset_peak_memory_stats()
        before = cuda.memory_allocated()
    watch = Watch()
    with watch:
        call()
    return int(watch.peak + (cuda.max_memory_allocated() - before if cuda else 0))

"""Noticing a GPU that is throttled, or shared with another process."""

from __future__ import annotations

import contextlib
import statistics
import time
from collections.abc import Callable
from typing import Any

BUSY = "another process was using the GPU; stop it, or choose another `device`"
_POWER = "the GPU was throttled by its power limit; raise the limit, or lock lower clocks"
_HEAT = "the GPU was throttled by heat; let it cool, or lock lower clocks"
# By NVML's bits for the reasons that clocks are held down.
_THROTTLES = {0x04 | 0x80: _POWER, 0x08 | 0x20 | 0x40: _HEAT}

# An idle GPU answers in tens of microseconds; a shared one, after the other's time slice.
_LONGEST_ANSWER = 5e-4
_PINGS = 5


class GpuHealth:
    def __init__(self, ping: Callable[[], None], pci_bus_id: str) -> None:
        """`ping` gives the GPU a trivial job, and waits for it."""
        self._ping = ping
        self._nvml: Any = None
        # NVML is NVIDIA's alone, and optional.
        with contextlib.suppress(ImportError):
            import pynvml

            with contextlib.suppress(pynvml.NVMLError):
                pynvml.nvmlInit()
                self._handle = pynvml.nvmlDeviceGetHandleByPciBusId(pci_bus_id)
                pynvml.nvmlDeviceGetCurrentClocksThrottleReasons(self._handle)
                self._nvml = pynvml

    def _answer_seconds(self) -> float:
        start = time.perf_counter()
        self._ping()
        return time.perf_counter() - start

    def hazards(self) -> list[str]:
        reasons = (
            self._nvml.nvmlDeviceGetCurrentClocksThrottleReasons(self._handle) if self._nvml else 0
        )
        found = [warning for bits, warning in _THROTTLES.items() if reasons & bits]
        answer = statistics.median(self._answer_seconds() for _ in range(_PINGS))
        return found + [BUSY] * (answer > _LONGEST_ANSWER)

"""Noticing a GPU that is throttled, or shared with another process."""

from __future__ import annotations

import contextlib
import functools
import statistics
import time
from collections.abc import Callable

BUSY = "another process was using the GPU; stop it, or choose another `device`"
POWER_CAP = "the GPU was throttled by its power limit; raise the limit, or lock lower clocks"
_POWER_BRAKE = "the GPU was slowed by its power supply's brake; check the supply"
_HEAT = "the GPU was throttled by heat; let it cool, or lock lower clocks"
# By NVML's bits for the reasons that clocks are held down.
_THROTTLES = {0x04: POWER_CAP, 0x80: _POWER_BRAKE, 0x08 | 0x20 | 0x40: _HEAT}

# An idle GPU answers in tens of microseconds; a shared one, after the other's time slice.
_LONGEST_ANSWER = 5e-4
_PINGS = 5


def _reader_of_reasons(pci_bus_id: str) -> Callable[[], int]:
    """NVML is NVIDIA's alone, and optional."""
    with contextlib.suppress(ImportError):
        import pynvml

        # Drivers before 535 have only the second, which is now deprecated.
        for kind in ("Event", "Throttle"):
            with contextlib.suppress(pynvml.NVMLError, AttributeError):
                pynvml.nvmlInit()
                read = getattr(pynvml, f"nvmlDeviceGetCurrentClocks{kind}Reasons")
                read(handle := pynvml.nvmlDeviceGetHandleByPciBusId(pci_bus_id))
                return functools.partial(read, handle)
    return lambda: 0


class GpuHealth:
    def __init__(self, ping: Callable[[], None], pci_bus_id: str) -> None:
        """`ping` gives the GPU a trivial job, and waits for it."""
        self._ping = ping
        self._reasons = _reader_of_reasons(pci_bus_id)

    def _answer_seconds(self) -> float:
        start = time.perf_counter()
        self._ping()
        return time.perf_counter() - start

    def hazards(self) -> list[str]:
        reasons = self._reasons()
        found = [warning for bits, warning in _THROTTLES.items() if reasons & bits]
        answer = statistics.median(self._answer_seconds() for _ in range(_PINGS))
        return found + [BUSY] * (answer > _LONGEST_ANSWER)

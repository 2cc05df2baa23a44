"""Watching for what would undermine a group's times while it is sampled."""

import math
import time
from collections.abc import Callable

from kernelmark.system import machine

_SECONDS_BETWEEN_LOOKS = 0.05
# The system counts CPU time in hundredths of a second, so a shorter while shows nothing.
_SHORTEST_WATCH = 0.1
_TOLERATED_LOAD = 0.2

LOAD = "other work was using the CPUs; stop it, or run again when the machine is idle"
SCALING = "CPU frequency scaling is on; set the `performance` governor"


class Conditions:
    def __init__(
        self, hazards: Callable[[], list[str]], own_cpu_seconds: Callable[[], float]
    ) -> None:
        self._find_hazards, self._own_cpu_seconds = hazards, own_cpu_seconds
        self._hazards: dict[str, None] = {}
        self._start, self._last_look = time.monotonic(), -math.inf
        self._others = machine.busy_seconds() - self._own_cpu_seconds()

    def look(self) -> None:
        """Call it between rounds, since a GPU shows its state only while it works."""
        if time.monotonic() - self._last_look >= _SECONDS_BETWEEN_LOOKS:
            self._hazards |= dict.fromkeys(self._find_hazards())
            self._last_look = time.monotonic()

    def warnings(self, is_timed_on_host: bool) -> list[str]:
        found = list(self._hazards)
        if is_timed_on_host:
            elapsed = time.monotonic() - self._start
            others = machine.busy_seconds() - self._own_cpu_seconds() - self._others
            tolerated = _TOLERATED_LOAD * elapsed * len(machine.cpus())
            if elapsed >= _SHORTEST_WATCH and others > tolerated:
                found.append(LOAD)
            if machine.scales_frequency():
                found.append(SCALING)
        return found

"""Counting a kernel's allocations and the CPU's events, for `--explain`."""

from __future__ import annotations

import contextlib
import ctypes
import errno
import os
import struct
from collections.abc import Callable, Iterator
from pathlib import Path

from kernelmark import _core
from kernelmark.report.explanation import Explanation

# What the kernel's threads are called meanwhile, by which perf can tell them from ours.
THREAD_NAME = "kernelmark-case"

# Each event's type and number, as in linux/perf_event.h.
EVENTS = {"cycles": (0, 0), "instructions": (0, 1), "branch_misses": (0, 5), "cache_misses": (0, 3)}
_FORBIDDEN = "Linux forbids it; set kernel.perf_event_paranoid to 2, or allow it in the container"
_ABSENT = "Linux exposes no such counter here, as in most virtual machines"


def _threads() -> list[Path]:
    return list(Path("/proc/self/task").iterdir())


@contextlib.contextmanager
def _named_threads() -> Iterator[None]:
    def rename(name: str) -> None:
        for thread in _threads():
            with contextlib.suppress(OSError):  # It may have ended.
                (thread / "comm").write_text(name)

    rename(THREAD_NAME)
    yield
    rename("kernelmark")


def _read(file: int) -> float:
    count, enabled, running = struct.unpack("3Q", os.read(file, 24))
    # With more events than counters, Linux lets them take turns.
    return float(count * enabled / running) if running else 0.0


class Counts:
    """Adds up what all the process's threads do during the calls that it is given."""

    def __init__(self, stack: contextlib.ExitStack) -> None:
        stack.enter_context(_named_threads())
        self._readers: dict[str, Callable[[], float]] = {}
        self._missing: dict[str, list[str]] = {}
        for name, event in EVENTS.items():
            try:
                files = list(self._open(event, stack))
                self._readers[name] = lambda files=files: sum(map(_read, files))  # type: ignore[misc]
            except OSError as error:
                reason = _FORBIDDEN if error.errno in (errno.EACCES, errno.EPERM) else _ABSENT
                self._missing.setdefault(reason, []).append(name)
        for name in ("allocated_bytes", "allocations"):
            if function := getattr(ctypes.CDLL(None), f"km_{name}", None):
                function.restype, self._readers[name] = ctypes.c_uint64, function
            else:
                self._missing.setdefault("the counting malloc did not load", []).append(name)
        self._totals = dict.fromkeys(self._readers, 0.0)

    @staticmethod
    def _open(event: tuple[int, int], stack: contextlib.ExitStack) -> Iterator[int]:
        for thread in _threads():
            with contextlib.suppress(ProcessLookupError):
                file = _core.open_counter(*event, int(thread.name))
                stack.callback(os.close, file)
                yield file

    def add(self, run: Callable[[], object]) -> None:
        # Reading is work too, which the empty span between the first two shows.
        first, second = self._now(), self._now()
        run()
        for name, third in self._now().items():
            self._totals[name] += third - 2 * second[name] + first[name]

    def _now(self) -> dict[str, float]:
        return {name: read() for name, read in self._readers.items()}

    def for_each_of(self, calls: int) -> Explanation:
        counts = {name: max(0.0, round(total / calls, 2)) for name, total in self._totals.items()}
        notes = [
            f"no count of {', '.join(names).replace('_', ' ')}: {reason}"
            for reason, names in self._missing.items()
        ]
        allocated, allocations = (
            counts.pop("allocated_bytes", None),
            counts.pop("allocations", None),
        )
        return Explanation(allocated, allocations, counts, notes=notes)

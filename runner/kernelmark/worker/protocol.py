"""What passes between the supervisor and a worker."""

import enum
import mmap
import time
from dataclasses import dataclass

from kernelmark.backends.base import Sample
from kernelmark.measure.measurement import Measurement
from kernelmark.model.case import Group


@dataclass(frozen=True)
class TakeInventory:
    """Answered by an Inventory."""

    backend: str
    device: int | None


@dataclass(frozen=True)
class ListDevices:
    """Answered by a tuple of names."""

    backend: str


class Mode(enum.Enum):
    SAMPLE = enum.auto()
    DRY_RUN = enum.auto()
    # The worker says Ready, and then answers each TakeTurn with a Turn, until it is sent None.
    TURNS = enum.auto()


@dataclass(frozen=True)
class RunGroup:
    """Answered by any Failures and Skips as they happen, and then by one of the endings below."""

    group: Group
    device: int | None
    mode: Mode


class Ready:
    pass


@dataclass(frozen=True)
class TakeTurn:
    case_index: int
    calls: int


@dataclass(frozen=True)
class Turn:
    sample: Sample | None  # None once the case has failed.


@dataclass(frozen=True)
class Finished:
    measurements: list[Measurement]


class Spoilt(Exception):
    """The kernel last reported has left the worker unusable."""


class UnknownCulprit(Exception):
    """Some kernel damaged the dataset while several were being sampled."""


class GroupError(Exception):
    """The group failed through no one kernel's fault."""


class Status:
    """What the worker is doing, in shared memory: it survives a crash, and wakes nobody."""

    SIZE = 24
    _CASE, _SINCE, _PROGRESS = range(3)

    def __init__(self, descriptor: int) -> None:
        self._fields = memoryview(mmap.mmap(descriptor, self.SIZE)).cast("d")

    def enter(self, case_index: int) -> None:
        self._fields[self._SINCE] = time.monotonic()
        self._fields[self._CASE] = case_index + 1

    def leave(self) -> None:
        self._fields[self._CASE] = 0

    def running(self) -> tuple[int, float] | None:
        """The index of the case whose code is running, and the seconds for which it has been."""
        number = int(self._fields[self._CASE])
        return (number - 1, time.monotonic() - self._fields[self._SINCE]) if number else None

    @property
    def progress(self) -> float:
        return self._fields[self._PROGRESS]

    @progress.setter
    def progress(self, fraction: float) -> None:
        self._fields[self._PROGRESS] = fraction

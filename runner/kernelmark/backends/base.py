"""What the engine needs of a back end."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, ClassVar, NamedTuple

from kernelmark.backends import devices
from kernelmark.model.formats import Array
from kernelmark.ops.compute import Compute

if TYPE_CHECKING:
    from kernelmark.backends.buffers import Dataset
    from kernelmark.backends.loops import Entry


class Unavailable(Exception):
    """Something cannot run here. The message gives the reason and the remedy."""


@dataclass(frozen=True)
class Inventory:
    """What a back end offers on this machine."""

    obstacle: str | None = None
    facts: dict[str, str] = field(default_factory=dict)
    # For each (op, variant), the kernel's address in the process that looked, or its obstacle.
    natives: Mapping[tuple[str, str], int | str] = field(default_factory=dict)
    memory_bytes: int = 0
    cache_bytes: int = 0
    default_cache: str | None = None  # Where it depends on the device.


class Sample(NamedTuple):
    calls: int
    seconds: float
    cpu_seconds: float


def lead_in(calls: int, call_seconds: float) -> int:
    """How many untimed calls should come before a sample of `calls`."""
    # A longer call hardly feels the state that the last kernel left caches and threads in.
    return 1 + calls // 8 if call_seconds < 0.01 else 0


class Timer(ABC):
    """One kernel, bound to a dataset."""

    # Says how the time differs from the back end's usual one, if it does.
    note: str | None = None
    is_on_host = True  # Whether the state of the CPUs bears on the time.

    @abstractmethod
    def call(self) -> Sample:
        """One plain call on the dataset's checked slot, waited for."""

    @abstractmethod
    def measure(self, calls: int) -> Sample:
        """Times about that many calls; fewer only if the back end can do no more."""

    def replay(self) -> Sample:
        """Like `call`, but by the route that `measure` takes."""
        return self.call()


class Backend(ABC):
    """Only workers make instances."""

    default_cache: ClassVar[str]
    alignment: ClassVar[int]
    most_slots: ClassVar[int]
    hot_bytes: ClassVar[int]  # How much a ring may hold and still count as in cache.
    # The range of a sample's length in seconds: short against drift, long against the timer.
    shortest_slice: ClassVar[float]
    usual_slice: ClassVar[float]
    usual_bytes_per_second: ClassVar[float]  # For the progress bar alone.
    runs_on_every_device: ClassVar[bool] = False  # Unless the suite chooses.

    inventory: Inventory

    @classmethod
    def inventory_without_runtime(cls) -> Inventory | None:
        """The inventory, if it can be known without loading a device runtime."""
        return None

    @classmethod
    def device_names(cls) -> tuple[str, ...]:
        """In the same order on every run. This loads the runtime."""
        return devices.gpu_names()

    @classmethod
    def environment(cls, device: int | None) -> dict[str, str]:
        """Variables that the device's worker must be started with."""
        return {} if device is None else devices.only_gpu(device)

    @classmethod
    def on_device(cls, device: int | None) -> Backend:
        """Called in a worker that has the device's environment."""
        return cls()

    @abstractmethod
    def compute(self, seed: int) -> Compute: ...

    @abstractmethod
    def allocate(self, size: int) -> tuple[Array, int]:
        """Aligned bytes, and their address."""

    def upload(self, data: Array) -> None:  # noqa: B027
        """Where arrays only mirror the device's memory: sends it a contiguous part of one."""

    def download(self, data: Array) -> None:  # noqa: B027
        """The reverse of `upload`."""

    @abstractmethod
    def fingerprint(self, data: Array) -> object:
        """A hash of bytes whose count is a multiple of 8."""

    @abstractmethod
    def timer(self, entry: Entry, dataset: Dataset, threads: int) -> Timer:
        """Raises Unavailable if the device turns out not to support the kernel."""

    @abstractmethod
    def rest(self) -> None:
        """Ends whatever timers have set up, before array code runs."""

    @abstractmethod
    def release_memory(self) -> None: ...

    def step_aside(self) -> None:  # noqa: B027
        """Another process is about to have its turn on the device."""

    def hazards(self) -> list[str]:
        """What is undermining the device's times at this moment, each with its remedy."""
        return []

    def is_healthy(self) -> bool:
        return True

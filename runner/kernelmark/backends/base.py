"""What the engine needs of a back end."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import ClassVar

from kernelmark.backends import devices
from kernelmark.backends.arithmetic import Loop
from kernelmark.backends.buffers import COLD_CACHE_MULTIPLE, Buffers, Ring, touched_bytes
from kernelmark.backends.loops import Entry
from kernelmark.backends.memory import Memory
from kernelmark.backends.timer import Timer
from kernelmark.model.case import Group
from kernelmark.ops.compute import Compute


@dataclass(frozen=True)
class Inventory:
    """What a back end offers on this machine."""

    unavailable: str | None = None  # The reason, and the remedy.
    facts: dict[str, str] = field(default_factory=dict)
    # For each (op, variant), the kernel's address in the process that looked, or why it has none.
    natives: Mapping[tuple[str, str], int | str] = field(default_factory=dict)
    memory_bytes: int = 0
    cache_bytes: int = 0
    default_cache: str | None = None  # Where it depends on the device.


class Backend(Memory):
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
    is_judged_on_host: ClassVar[bool] = True
    libraries: ClassVar[tuple[str, ...]] = ()  # What all its workers import.
    process_bytes: ClassVar[int] = 0  # Of the device's memory, for each worker.
    # About the least time of a native call or a launch, and that which a library adds on the host.
    call_seconds: ClassVar[float] = 1e-5
    python_call_seconds: ClassVar[float] = 1e-5
    # The `arrays` whose matrix product may stand in for an arithmetic limit, from the best.
    product_libraries: ClassVar[tuple[str, ...]] = ()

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
        """Variables that the device's workers must be started with."""
        return {} if device is None else devices.only_gpu(device)

    @classmethod
    def on_device(cls, device: int | None) -> Backend:
        """Called in a worker that has the device's environment."""
        return cls()

    @classmethod
    def ring(cls, group: Group, inventory: Inventory) -> Ring:
        signature = group.op.signature
        cache = group.settings.cache or inventory.default_cache or cls.default_cache
        touched = touched_bytes(signature)
        if cache == "hot" or not touched:
            # In place, each call of a timed run needs a fresh copy of its own.
            may_overwrite = group.op.definition or any(c.kernel.in_place for c in group.cases)
            needs_copies = touched and (signature.overwritten or may_overwrite)
            slots = max(1, cls.hot_bytes // touched) if needs_copies else 1
            return Ring(cache, min(slots, cls.most_slots), 0, cls.alignment)
        needed = -(-COLD_CACHE_MULTIPLE * inventory.cache_bytes // touched)
        return Ring(cache, min(needed, cls.most_slots), needed, cls.alignment)

    @abstractmethod
    def compute(self, seed: int) -> Compute: ...

    @abstractmethod
    def timer(self, entry: Entry, buffers: Buffers, threads: int) -> Timer:
        """Raises Unavailable if the device turns out not to support the kernel."""

    @abstractmethod
    def wait(self) -> None:
        """Until the device has finished all that this process gave it."""

    def arithmetic_loops(self) -> list[Loop]:
        return []

    def confine(self, threads: int) -> None:
        """For good, before a user's kernel is loaded: its thread pools size themselves by this."""

    def make_room(self, timers: Iterable[Timer], is_judged_next: bool) -> None:
        """If the device is nearly full, gives back what this process's calls have taken."""

    def hazards(self) -> list[str]:
        """What is undermining the device's times at this moment, each with its remedy."""
        return []

    def is_healthy(self) -> bool:
        """After an illegal access on a GPU, every call in the process fails."""
        try:
            self.wait()
        except Exception:
            return False
        return True

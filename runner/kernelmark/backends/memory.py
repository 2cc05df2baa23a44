"""Memory that a group's processes share."""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import numpy as np

from kernelmark.model.formats import Array


class Block(NamedTuple):
    array: Array  # Of bytes.
    address: int  # As kernels see it.
    handle: Any  # By which another process attaches it.


class Memory(ABC):
    xp: Any = np  # The library of its arrays.

    @abstractmethod
    def allocate(self, size: int) -> Block: ...

    @abstractmethod
    def attach(self, handle: Any, size: int) -> Block:
        """A block that another process has allocated, and still holds."""

    @abstractmethod
    def release_memory(self) -> None:
        """Gives up every block. Their arrays must be gone by now."""

    @abstractmethod
    def fingerprint(self, data: Array) -> object:
        """A hash of bytes whose count is a multiple of 8."""

    def has_dtype(self, name: str) -> bool:
        """Whether the array library knows the type. If not, arrays hold its codes."""
        return True

    def bring_into_cache(self, data: Array) -> None:  # noqa: B027
        """As far as it fits, whatever the caches held before."""

    def upload(self, data: Array) -> None:  # noqa: B027
        """Where arrays only mirror the device's memory: sends it a contiguous part of one."""

    def download(self, data: Array) -> None:  # noqa: B027
        """The reverse of `upload`."""

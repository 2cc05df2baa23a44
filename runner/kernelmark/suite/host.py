"""What expanding a suite must ask of the machine. Reading one starts no process of its own."""

from typing import Protocol

from kernelmark.model.kernel import Symbol
from kernelmark.ops.family import Family


class Host(Protocol):
    def device_names(self, backend: str) -> tuple[str, ...]: ...

    def family(self, symbol: Symbol) -> Family:
        """Of a user's operation. Raises ValueError."""

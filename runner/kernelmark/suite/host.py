"""What expanding a suite must ask of the machine. Reading one starts no process of its own."""

from pathlib import Path
from typing import Protocol

from kernelmark.model.kernel import Benchmark, Executable, Symbol
from kernelmark.ops.family import Family


class Host(Protocol):
    def device_names(self, backend: str) -> tuple[str, ...]: ...

    def build(self, script: str, folder: Path) -> object:
        """Runs the project's own build command."""

    def benchmarks(self, executable: Executable) -> list[Benchmark]:
        """Raises ValueError."""

    def family(self, symbol: Symbol) -> Family:
        """Of a user's operation. Raises ValueError."""

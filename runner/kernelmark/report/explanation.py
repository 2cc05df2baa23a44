"""What `--explain` finds of one case. Every figure is for one call."""

import msgspec


class Launch(msgspec.Struct, omit_defaults=True):
    """A node of a GPU's captured graph. A copy or a memset has only a name and a time."""

    name: str
    seconds: float
    grid: tuple[int, int, int] | None = None
    block: tuple[int, int, int] | None = None
    registers: int | None = None
    local_bytes: int | None = None  # For each thread: spilt registers and the stack.
    shared_bytes: int | None = None
    occupancy: float | None = None  # The most that its resources allow.


class Explanation(msgspec.Struct, omit_defaults=True):
    allocated_bytes: float | None = None
    allocations: float | None = None
    counters: dict[str, float] = {}
    launches: list[Launch] = []
    peak_temporary_bytes: int | None = None
    notes: list[str] = []  # What could not be found, and why.
    profile_command: str | None = None

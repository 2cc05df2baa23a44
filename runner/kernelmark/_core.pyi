from collections.abc import Callable, Sequence
from typing import Any

KERNELS: dict[tuple[str, str], int | str]
ARITHMETIC_LOOPS: list[tuple[str, str, int, float]]
INSTRUCTION_SET: str
COMPILER: str
FLAGS: str
BUILD_TYPE: str
SCRATCH_BYTES: int
MAX_INPUTS: int
MAX_OUTPUTS: int
MAX_INTS: int
MAX_REALS: int
MAX_THREADS: int

class Call:
    def __init__(
        self,
        inputs: tuple[int, ...],
        outputs: tuple[int, ...],
        ints: tuple[int, ...],
        reals: tuple[float, ...],
        threads: int,
        stream: int,
        scratch: int,
        /,
    ) -> None: ...

class NativeLoop:
    def __init__(
        self,
        kernel: int,
        call: Call,
        arguments: Sequence[tuple[str, int, int, int, float]],
        inputs: int,
        outputs: int,
        slots: int,
        /,
    ) -> None: ...
    def run(self, slot: int, count: int, /) -> tuple[float, float]: ...

class FloatingPointGuard:
    def __enter__(self) -> None: ...
    def __exit__(self, *exception: object) -> None: ...

def capsule_address(capsule: object, /) -> int: ...
def time_python(
    function: Callable[..., object],
    arguments: list[tuple[object, ...]],
    keywords: tuple[str, ...],
    results: list[object],
    count: int,
    /,
) -> tuple[float, float]: ...
def now() -> float: ...
def open_counter(type: int, event: int, thread: int, /) -> int: ...
def create_shared_memory(size: int, /) -> tuple[Any, int]: ...
def attach_shared_memory(segment: int, size: int, /) -> Any: ...
def call(
    kernel: int,
    inputs: tuple[int, ...],
    outputs: tuple[int, ...],
    ints: tuple[int, ...],
    reals: tuple[float, ...],
    threads: int,
    /,
) -> None: ...
def address_of(array: object, /) -> int: ...
def sum_array(array: object, /) -> float | None: ...
def map_arrays(kernel: int, code: int, dtype: object, out: Any, /, *operands: Any) -> Any: ...
def set_default_threads(threads: int, /) -> None: ...
def allow_openmp_after_fork() -> None: ...
def pin_threads(cpus: Sequence[int], threads: int, /) -> None: ...
def unpin_threads(cpus: Sequence[int], /) -> None: ...
def wait_for_idle_threads(most_seconds: float, /) -> None: ...
def die_with_parent() -> None: ...

"""What a suite expands to: cases, in groups that share one dataset."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from kernelmark.model import values
from kernelmark.model.values import Work
from kernelmark.stats.intervals import MINIMUM_EFFECT

if TYPE_CHECKING:
    from kernelmark.ops.contract import Operation

Value = int | float | str
Device = int | str  # An index, or part of a name in lower case.


def read_with(reader: Callable[[str], object], about: str = "", **options: Any) -> Any:
    """A dataclass field that a suite file can set."""
    return field(metadata={"read": reader, "about": about}, **options)


def _read_repetitions(text: str) -> int:
    return values.whole_number(text, 1, 10_000)


@dataclass(frozen=True)
class Settings:
    min_time: Work = read_with(values.work, "Least timed work: 100ms or 100x", default=Work(0.1))
    max_time: float = read_with(values.seconds, "Most timed work for precision", default=0.5)
    precision: float = read_with(values.positive(values.fraction), "Wanted interval", default=0.01)
    min_effect: float = read_with(values.percentage, "Least difference", default=MINIMUM_EFFECT)
    warmup: float | None = read_with(values.seconds, "Running time to discard", default=None)
    repetitions: int = read_with(_read_repetitions, "Rows for each case", default=1)
    timeout: float = read_with(values.positive(values.seconds), "Ends a hung case", default=120.0)
    seed: int = read_with(values.whole_number, "For the data and the order of rounds", default=0)
    cache: str | None = read_with(
        values.Choice("hot", "cold"), "Cold rotates buffers", default=None
    )
    tolerance: float | None = read_with(values.fraction, "Most relative error", default=None)


@dataclass(frozen=True)
class Native:
    """A kernel in the back end's own module."""

    op: str
    variant: str
    defines: Mapping[str, Value] = field(default_factory=dict)  # Such as the work-group size.


@dataclass(frozen=True)
class Peer:
    """A library's way to do the operation. `build` takes the operation and returns the function."""

    arrays: str
    build: Callable[[Any], Callable[..., object]]


@dataclass(frozen=True)
class Reference:
    """A name in a user's file, or in a module that may lie in the suite's folder."""

    place: Path | str
    name: str
    folder: Path


@dataclass(frozen=True)
class UserFunction:
    arrays: str
    reference: Reference


@dataclass(frozen=True)
class UserSource:
    path: Path
    folder: Path  # What paths in the flags are relative to.
    flags: tuple[str, ...]
    defines: Mapping[str, Value]


@dataclass(frozen=True)
class Kernel:
    name: str
    backend: str
    code: Native | Peer | UserFunction | UserSource
    threaded: bool = False
    # How the kernel rounds, in the operation's own words; this chooses the error bound.
    rounding: str = "float32"
    # For some parameters, the only values that the kernel takes.
    requires: Mapping[str, tuple[str, ...]] = field(default_factory=dict)

    @property
    def is_users(self) -> bool:
        return not isinstance(self.code, Native | Peer)

    @property
    def file(self) -> Path | None:
        """The user's file that the suite names for it."""
        if isinstance(self.code, UserFunction) and isinstance(self.code.reference.place, Path):
            return self.code.reference.place
        return self.code.path if isinstance(self.code, UserSource) else None

    @property
    def function_name(self) -> str | None:
        return self.code.reference.name if isinstance(self.code, UserFunction) else None

    @property
    def defines(self) -> dict[str, Value]:
        return dict(self.code.defines) if isinstance(self.code, Native | UserSource) else {}

    def key_in(self, suite: str) -> str:
        return "/".join((suite, self.name, *name_parts(self.defines)))

    def mismatch(self, params: Mapping[str, Value]) -> str | None:
        for name, taken in self.requires.items():
            if params[name] not in taken:
                return f"takes only {name} {', '.join(taken)}"
        return None


@dataclass(frozen=True)
class Case:
    name: str
    kernel: Kernel
    threads: int
    baseline: str | None = None  # The name of the case that its speed-up is relative to.


@dataclass(frozen=True)
class Group:
    suite: str
    op: Operation
    backend: str
    settings: Settings
    cases: tuple[Case, ...]
    size_origin: str  # Where the user set the size, for messages.
    device: Device | None = None  # None is the back end's usual one.

    @property
    def params(self) -> dict[str, Value]:
        return params_on(self.op, self.device)

    def only(self, is_wanted: Callable[[Case], object]) -> Group:
        return replace(self, cases=tuple(filter(is_wanted, self.cases)))


def params_on(op: Operation, device: Device | None) -> dict[str, Value]:
    return op.params if device is None else op.params | {"device": device}


def show_value(value: Value) -> str:
    return repr(value).removesuffix(".0") if isinstance(value, float) else str(value)


def name_parts(params: Mapping[str, Value]) -> list[str]:
    return [f"{name}:{show_value(value)}" for name, value in params.items()]


def case_name(suite: str, kernel: Kernel, params: Mapping[str, Value], threads: int) -> str:
    parts = name_parts({**params, **kernel.defines})
    return "/".join((suite, kernel.name, *parts, f"threads:{threads}"))

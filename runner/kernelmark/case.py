"""What a suite expands to: cases, in groups that share one dataset."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from kernelmark import values
from kernelmark.values import Work

if TYPE_CHECKING:
    from kernelmark.ops.base import Operation

Value = int | float | str
Device = int | str  # An index, or part of a name in lower case.


def read_with(reader: Callable[[str], object], **options: Any) -> Any:
    """A dataclass field that a suite file can set."""
    return field(metadata={"read": reader}, **options)


@dataclass(frozen=True)
class Settings:
    min_time: Work = read_with(values.work, default=Work(seconds=0.1))
    max_time: float = read_with(values.seconds, default=0.5)
    precision: float = read_with(values.positive(values.fraction), default=0.01)
    warmup: float | None = read_with(values.seconds, default=None)
    repetitions: int = read_with(lambda text: values.whole_number(text, 1, 10_000), default=1)
    timeout: float = read_with(values.positive(values.seconds), default=120.0)
    seed: int = read_with(values.whole_number, default=0)
    cache: str | None = read_with(values.choice("hot", "cold"), default=None)
    tolerance: float | None = read_with(values.fraction, default=None)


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
    def defines(self) -> dict[str, Value]:
        return dict(self.code.defines) if isinstance(self.code, Native | UserSource) else {}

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


def params_on(op: Operation, device: Device | None) -> dict[str, Value]:
    return op.params if device is None else op.params | {"device": device}


def show_value(value: Value) -> str:
    return repr(value).removesuffix(".0") if isinstance(value, float) else str(value)


def name_parts(params: Mapping[str, Value]) -> list[str]:
    return [f"{name}:{show_value(value)}" for name, value in params.items()]


def case_name(suite: str, kernel: Kernel, params: Mapping[str, Value], threads: int) -> str:
    parts = name_parts({**params, **kernel.defines})
    return "/".join((suite, kernel.name, *parts, f"threads:{threads}"))

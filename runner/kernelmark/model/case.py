"""What a suite expands to: cases, in groups that share one dataset."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from kernelmark.model import values
from kernelmark.model.definition import Definition
from kernelmark.model.kernel import Kernel, Symbol
from kernelmark.model.signature import Signature
from kernelmark.model.values import Value, Work, name_parts

Device = int | str  # An index, or part of a name in lower case.

MINIMUM_EFFECT = 0.02


def read_with(reader: Callable[[str], object], about: str = "", **options: Any) -> Any:
    """A dataclass field that a suite file can set."""
    return field(metadata={"read": reader, "about": about}, **options)


def _read_repetitions(text: str) -> int:
    return values.whole_number(text, 1, 10_000)


@dataclass(frozen=True)
class Settings:
    min_time: Work = read_with(values.work, "Least timed work: 100ms or 100x", default=Work(0.1))
    max_time: float = read_with(values.seconds, "Most timed work for precision", default=0.5)
    retry_time: float = read_with(values.seconds, "Most time to settle close calls", default=15.0)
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

    @property
    def expected_seconds(self) -> float:
        """Of one case's sampling."""
        return max(self.min_time.seconds, self.max_time / 2) * self.repetitions


@dataclass(frozen=True)
class OperationSpec:
    """An operation with its parameters, as plain data from which a worker can make it."""

    name: str
    params: Mapping[str, Value]
    signature: Signature
    # The built-in operation that it is or extends, and the user's class if it is one.
    built_in: str | None = None
    symbol: Symbol | None = None
    # What working out the reference takes, beyond the arrays themselves.
    reference_bytes: int = 0
    definition: Definition | None = None

    @property
    def users_code(self) -> Symbol | Definition | None:
        return self.symbol or self.definition

    @property
    def is_problem(self) -> bool:
        """Whether it is one of a problem set, whose faults must not stop the others."""
        return bool(self.definition and self.definition.set_tolerance)

    @property
    def is_verified(self) -> bool:
        return bool(self.signature.outputs)


@dataclass(frozen=True)
class Case:
    name: str
    kernel: Kernel
    threads: int
    baseline: str | None = None  # The name of the case that its speed-up is relative to.
    timeout: float | None = None  # For its calls, if it is known to need less than the suite's.


@dataclass(frozen=True)
class Group:
    suite: str
    op: OperationSpec
    backend: str
    settings: Settings
    cases: tuple[Case, ...]
    size_origin: str  # Where the user set the size, for messages.
    device: Device | None = None  # None is the back end's usual one.

    @property
    def params(self) -> dict[str, Value]:
        return params_on(self.op, self.device)

    def with_kernels(self, change: Callable[[Kernel], Kernel]) -> Group:
        return replace(self, cases=tuple(replace(c, kernel=change(c.kernel)) for c in self.cases))

    def only(self, is_wanted: Callable[[Case], object]) -> Group:
        return replace(self, cases=tuple(filter(is_wanted, self.cases)))


def params_on(op: OperationSpec, device: Device | None) -> dict[str, Value]:
    return dict(op.params) if device is None else {**op.params, "device": device}


def case_name(suite: str, kernel: Kernel, params: Mapping[str, Value], threads: int) -> str:
    parts = name_parts({**params, **kernel.defines})
    return "/".join((suite, kernel.name, *parts, f"threads:{threads}"))

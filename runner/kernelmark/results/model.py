"""The report: Google Benchmark's schema, plus our fields. docs/report.md describes it."""

from typing import Any, Literal

import msgspec
from msgspec import UNSET, UnsetType

FORMAT_VERSION = 1

Values = dict[str, int | float | str]
Status = Literal["wrong", "error", "crashed", "timeout"]


class Row(msgspec.Struct, kw_only=True):
    name: str
    family_index: int
    per_family_instance_index: int
    run_name: str
    run_type: Literal["iteration", "aggregate"] = "iteration"
    repetitions: int
    repetition_index: int | UnsetType = UNSET
    threads: int
    aggregate_name: str | UnsetType = UNSET
    aggregate_unit: str | UnsetType = UNSET
    iterations: int
    real_time: float
    cpu_time: float
    time_unit: str = "ns"
    bytes_per_second: float | UnsetType
    label: str | UnsetType = UNSET
    suite: str
    op: str
    kernel: str
    backend: str
    device_model: str | UnsetType = UNSET
    params: Values
    defines: Values
    cache: str
    relative_error: float | None
    inaccurate: bool
    real_time_low: float | None
    real_time_high: float | None
    converged: bool
    limit_fraction: float | None
    baseline: str | None = None
    speedup: float | None = None
    speedup_low: float | None = None
    speedup_high: float | None = None
    verdict: str | None = None


class Failure(msgspec.Struct, frozen=True):
    name: str
    kernel: str
    status: Status
    message: str
    threads: int
    defines: Values


class Skip(msgspec.Struct, frozen=True):
    name: str
    kernel: str
    message: str


class Report(msgspec.Struct):
    context: dict[str, Any]
    benchmarks: list[Row] = []
    failed: list[Failure] = []
    skipped: list[Skip] = []


class Section(msgspec.Struct):
    """The results of one group, which views show together."""

    suite: str
    backend: str
    params: Values
    rows: list[Row]
    failed: list[Failure]

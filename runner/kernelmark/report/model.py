"""The report: Google Benchmark's schema, plus our fields. docs/report.md describes it."""

from collections.abc import Iterable, Mapping
from typing import Any, Literal

import msgspec
from msgspec import UNSET, UnsetType

from kernelmark.model.errors import Status, UsageError
from kernelmark.report.explanation import Explanation
from kernelmark.report.searches import Search, Winner
from kernelmark.stats.intervals import Estimate

FORMAT_VERSION = 1
NANOSECONDS_IN = {"ns": 1.0, "us": 1e3, "ms": 1e6, "s": 1e9}
# How far the same code's time moves between runs. docs/results.md has the measurements.
CPU_DRIFT, GPU_DRIFT = 0.30, 0.05

Values = dict[str, int | float | str]
TimeUnit = Literal["ns", "us", "ms", "s"]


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
    time_unit: TimeUnit = "ns"
    bytes_per_second: float | UnsetType = UNSET
    flops_per_second: float | UnsetType = UNSET
    items_per_second: float | UnsetType = UNSET
    counters: dict[str, float] | UnsetType = UNSET
    label: str | UnsetType = UNSET
    warnings: list[str] = []
    suite: str
    op: str
    kernel: str
    backend: str
    host_name: str | UnsetType = UNSET
    device_model: str | UnsetType = UNSET
    params: Values
    defines: Values
    cache: str
    relative_error: float | None
    inaccurate: bool
    bits_lost: float | UnsetType = UNSET
    error_like: str | UnsetType = UNSET
    passes_set_tolerance: bool | UnsetType = UNSET
    real_time_low: float | None
    real_time_high: float | None
    converged: bool
    limit_fraction: float | None
    limit_fraction_low: float | None = None
    limit_fraction_high: float | None = None
    limit_kind: str | UnsetType = UNSET
    limit_note: str | UnsetType = UNSET
    peak_bytes_per_second: float | UnsetType = UNSET
    peak_flops_per_second: float | UnsetType = UNSET
    peak_format: str | UnsetType = UNSET
    peak_kernel: str | UnsetType = UNSET
    explanation: Explanation | UnsetType = UNSET
    baseline: str | None = None
    speedup: float | None = None
    speedup_low: float | None = None
    speedup_high: float | None = None
    verdict: str | None = None
    loaded: str | UnsetType = UNSET
    git_commit: str | UnsetType | None = UNSET
    out_of_date: bool | UnsetType = UNSET

    @property
    def case_name(self) -> str:
        return self.run_name

    @property
    def is_headline(self) -> bool:
        """One row speaks for each case: its only one, or the median of its repetitions."""
        return self.repetitions == 1 or self.aggregate_name == "median"

    @property
    def shared_params(self) -> Values:
        """Those of the dataset, as against the kernel's own."""
        return {name: value for name, value in self.params.items() if name not in self.defines}

    @property
    def time(self) -> Estimate:
        value = self.real_time
        return Estimate(value, self.real_time_low or value, self.real_time_high or value)

    @property
    def usual_drift(self) -> float:
        # A row with a label was not timed by the GPU's own clock.
        return GPU_DRIFT if self.backend in ("cuda", "hip") and not self.label else CPU_DRIFT

    def placed(self, context: Mapping[str, Any]) -> "Row":
        """With the machine of that context, for a report whose rows come from several."""
        return msgspec.structs.replace(
            self,
            host_name=self.host_name or context.get("host_name", UNSET),
            device_model=self.device_model or context.get(f"{self.backend}_model", UNSET),
        )

    def in_unit(self, unit: str) -> "Row":
        if unit == self.time_unit:
            return self
        factor = NANOSECONDS_IN[self.time_unit] / NANOSECONDS_IN[unit]
        names = ("real_time", "cpu_time", "real_time_low", "real_time_high")
        times = {} if self.aggregate_unit == "percentage" else {n: getattr(self, n) for n in names}
        scaled = {name: time * factor for name, time in times.items() if time is not None}
        return msgspec.structs.replace(self, time_unit=unit, **scaled)


class Failure(msgspec.Struct, frozen=True):
    name: str
    kernel: str
    status: Status
    message: str
    threads: int
    defines: Values
    loaded: str | UnsetType = UNSET
    git_commit: str | UnsetType | None = UNSET
    out_of_date: bool | UnsetType = UNSET
    built: bool | UnsetType = UNSET
    passes_set_tolerance: bool | UnsetType = UNSET

    @property
    def case_name(self) -> str:
        return self.name


class Skip(msgspec.Struct, frozen=True):
    name: str
    kernel: str
    message: str


class Change(msgspec.Struct, kw_only=True):
    """One case, before and after. Times are in nanoseconds."""

    name: str
    status: Literal["compared", "added", "removed", "failed", "fixed", "skipped"]
    message: str = ""
    old_time: float | None = None
    new_time: float | None = None
    old_error: float | None = None
    new_error: float | None = None
    speedup: float | None = None
    speedup_low: float | None = None
    speedup_high: float | None = None
    verdict: str | None = None
    old_name: str | UnsetType = UNSET
    # What a gate is judged on, besides the speed-up.
    p_value: float | None = None  # The chance of so low a speed-up, were there no difference.
    got_worse: bool = False  # It newly fails, or is newly inaccurate.
    not_compared: bool = False  # Though it should have been.
    fails_gate: bool = False
    undecided: bool = False  # Whether the gate could not tell.
    # Against a revision: how many pairs of workers took part, and their timed work.
    pairs: int | UnsetType = UNSET
    timed_seconds: float | UnsetType = UNSET


class Comparison(msgspec.Struct, kw_only=True):
    old: str
    new: str
    paired: bool
    cases: list[Change]
    geometric_mean: float | None
    notes: list[str]
    fail_above: float | None
    passed: bool | None  # None without a gate.
    undecided: bool = False  # Then it has not passed, though no case is known to fail it.

    def check_gate_had_cases(self) -> None:
        """A gate that compared nothing must not pass."""
        if self.geometric_mean is None and (self.passed or self.undecided):
            reasons = (f"\n{case.name}: {case.message}" for case in self.cases if case.undecided)
            raise UsageError(
                f"nothing to gate on: no case has a time in both {self.old} and {self.new}"
                + next(reasons, "")
            )


class Step(msgspec.Struct, kw_only=True):
    """One commit of a history."""

    commit: str
    subject: str
    comparison: Comparison | None  # With the last commit before it that was measured.
    message: str = ""  # Why it has none.


class Complexity(msgspec.Struct, frozen=True):
    """Google Benchmark's fit of a family's times."""

    name: str
    big_o: str
    real_coefficient: float  # In nanoseconds.
    rms: float | None


class Loaded(msgspec.Struct, frozen=True):
    """The user's code that went into a result, as digests."""

    entry: str  # Of what the suite says of the kernel and the operation.
    build: str | None
    files: dict[str, str]


class Scores(msgspec.Struct, kw_only=True):
    """Of `bench eval`. The counts are of candidates, unless they say otherwise."""

    problems: int
    candidates: int  # Without those that are skipped.
    built: int
    right: int
    faster: int
    inaccurate: int
    unverified: int
    not_checked: int
    skipped: int
    pass_set_tolerance: int
    fast_p: dict[str, float]
    geometric_mean_speedup: float | None
    median_limit_fraction: float | None
    problems_ignoring_input: list[str]


class Report(msgspec.Struct):
    context: dict[str, Any]
    benchmarks: list[Row] = []
    failed: list[Failure] = []
    skipped: list[Skip] = []
    comparison: Comparison | UnsetType = UNSET
    loaded: dict[str, Loaded] = {}
    scores: Scores | UnsetType = UNSET
    history: list[Step] | UnsetType = UNSET
    complexity: list[Complexity] | UnsetType = UNSET
    winners: list[Winner] | UnsetType = UNSET
    searches: list[Search] | UnsetType = UNSET

    @property
    def is_dry_run(self) -> bool:
        return self.context.get("dry_run") in (True, "true")

    @property
    def is_incomplete(self) -> bool:
        return bool(self.context.get("incomplete"))

    @property
    def is_spread(self) -> bool:
        return "shard" in self.context or "parts" in self.context

    @property
    def is_empty(self) -> bool:
        """A shard may rightly have no case."""
        has_entries = self.benchmarks or self.failed or self.searches or self.history
        return not (has_entries or self.is_spread)

    @property
    def gate(self) -> Comparison | None:
        """Its comparison, unless it is one part of a run and had nothing to compare."""
        is_idle = "shard" in self.context and self.comparison and not self.comparison.geometric_mean
        return None if is_idle else self.comparison or None

    def check_something_ran(self) -> None:
        if not self.results():
            reasons = dict.fromkeys(skip.message for skip in self.skipped)
            raise UsageError(f"nothing to run, since every case is skipped: {'; '.join(reasons)}")

    def unexpected_failures(self) -> list[Failure]:
        """A search expects some of its variants to fail."""
        return [failure for failure in self.failed if not (self.searches and failure.defines)]

    @property
    def has_failed(self) -> bool:
        lacks_winner = len(self.winners or ()) < len(self.searches or ())
        return lacks_winner or bool(self.unexpected_failures())

    def results(self) -> list[Row | Failure]:
        return [*self.benchmarks, *self.failed]

    def headlines(self) -> list[Row]:
        return [row for row in self.benchmarks if row.is_headline]

    def with_aggregates_only(self) -> "Report":
        rows = [r for r in self.benchmarks if r.repetitions == 1 or r.run_type == "aggregate"]
        return msgspec.structs.replace(self, benchmarks=rows)


class Section(msgspec.Struct):
    """The results of one group, which views show together."""

    suite: str
    backend: str
    params: Values
    rows: list[Row]
    failed: list[Failure]


def sections_of(rows: Iterable[Row]) -> list[Section]:
    found: dict[object, Section] = {}
    for row in rows:
        params = row.shared_params
        key = (row.suite, row.backend, *params.items())
        found.setdefault(key, Section(row.suite, row.backend, params, [], [])).rows.append(row)
    return list(found.values())

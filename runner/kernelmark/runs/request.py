"""What a command or a function asks of a run."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from kernelmark.model.case import Group
from kernelmark.model.errors import UsageError
from kernelmark.model.shard import Shard
from kernelmark.model.values import Work
from kernelmark.problems.expand import load_problems
from kernelmark.problems.problem import Evaluation
from kernelmark.runs import shards
from kernelmark.runs.plan import select
from kernelmark.runs.revisions.revision import Sides
from kernelmark.runs.search.tuner import groups_to_tune
from kernelmark.suite.document import Node
from kernelmark.suite.expand import Overrides, Suites, load_suites
from kernelmark.worker.pool import Pool


@dataclass(frozen=True)
class Request:
    suite_file: Path
    overrides: Overrides
    filter: str | None = None
    require: Sequence[str] = ()
    dry_run: bool = False
    json: Path | None = None
    resume: Path | None = None
    against: str | None = None
    fail_above: float | None = None
    old_executable: Path | None = None  # To compare with, where `suite_file` is an executable.
    aggregates_only: bool = False
    explain: bool = False
    context: Mapping[str, str] = field(default_factory=dict)
    document: Node | None = None  # In the place of the file's content.
    evaluation: Evaluation | None = None  # Problems, in the place of a suite.
    budget: Work | None = None  # Makes the run a search. An empty one has no limit.
    shard: Shard | None = None
    # To spread the run: which GPUs; or how many Slurm jobs, with which options. All as typed.
    gpus: str | None = None
    slurm: str | None = None
    sbatch: Mapping[str, str] = field(default_factory=dict)
    sides: Sides | None = None  # Two commits of a history, in the place of the working tree.

    def __post_init__(self) -> None:
        if self.fail_above is not None and not self.is_comparison:
            raise UsageError("--fail-above needs --against REV, or else `bench compare`")
        if self.against is not None and self.dry_run:
            raise UsageError("--against needs times, which a dry run does not take")
        if self.budget and self.dry_run:
            raise UsageError("a search needs times; `bench run --dry-run` checks every variant")
        if sum(way is not None for way in (self.shard, self.gpus, self.slurm)) > 1:
            raise UsageError("give only one of --shard, --gpus and --slurm")
        if self.sbatch and self.slurm is None:
            raise UsageError("--sbatch needs --slurm N")

    def load(self, pool: Pool) -> Suites:
        if self.sides:
            return self.sides.suites
        if self.evaluation:
            return load_problems(self.evaluation, pool, self.overrides)
        return load_suites(self.suite_file, pool, self.overrides, self.document)

    @property
    def is_comparison(self) -> bool:
        return self.against is not None or bool(self.old_executable or self.sides)

    def select(self, suites: Suites) -> list[Group]:
        """The groups of the whole run, whatever its shard."""
        groups = select(suites.groups, self.filter)
        return groups_to_tune(groups) if self.budget else groups

    def own_groups(self, selected: list[Group]) -> list[Group]:
        return (
            shards.cut(selected, self.shard.total)[self.shard.number - 1]
            if self.shard
            else selected
        )

    def files_named(self, groups: Sequence[Group]) -> dict[Path | str, str]:
        """Each with what it is. No output may replace one."""
        kernels = (case.kernel for group in groups for case in group.cases)
        roles: dict[Path | str, str] = {k.file: "a kernel's file" for k in kernels if k.file}
        return roles | {self.suite_file: "the suite file"}

    def describe_shard(self, shard: Shard, selected: list[Group]) -> dict[str, Any]:
        return shards.describe(
            shard, selected, self.suite_file.parent, (self.budget, self.against is None)
        )

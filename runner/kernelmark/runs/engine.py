"""What all the groups of a run share."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from kernelmark.model.case import Case, Group
from kernelmark.model.errors import BuildFailed
from kernelmark.runs.builds import Builds
from kernelmark.runs.precompiling import Key
from kernelmark.worker.pool import Pool


@dataclass(frozen=True)
class Engine:
    pool: Pool
    builds: Builds
    is_dry_run: bool = False
    # By a case's name, the same case as it was on the side that the run is compared with.
    earlier: Mapping[str, Case] = field(default_factory=dict)
    fail_above: float | None = None
    unbuilt: Mapping[Key, BuildFailed] = field(default_factory=dict)  # Python kernels.
    explains: bool = False

    def earlier_cases(self, group: Group) -> list[Case]:
        return [self.earlier[case.name] for case in group.cases if case.name in self.earlier]

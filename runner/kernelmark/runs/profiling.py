"""The command with which a profiler sees one case and nothing else."""

import re
import shlex
from collections.abc import Sequence
from pathlib import Path

from kernelmark.backends.cpu.counting import THREAD_NAME
from kernelmark.report.model import Row
from kernelmark.suite.expand import Overrides
from kernelmark.system.hip_build import AMD_BUILD


def add_profile_commands(rows: Sequence[Row], suite_file: Path, overrides: Overrides) -> None:
    sets = (f"--set={name}={value}" for name, value in overrides.params.items())
    threads = [f"--threads={overrides.keys['threads']}"] if "threads" in overrides.keys else []
    command = ("bench", "run", str(suite_file), *sets, *threads)
    for row in rows:
        if not row.explanation:
            continue
        only = ("--filter", f"^{re.escape(row.run_name)}$", "--dry-run", "--explain")
        run = shlex.join((*command, *only))
        if row.backend == "cpu":
            row.explanation.profile_command = (
                f"perf record -o perf.data -- {run} --min-time 1s && "
                f"perf report -i perf.data --comms {THREAD_NAME} --percentage relative"
            )
        elif row.backend == "cuda" or (row.backend == "hip" and not AMD_BUILD):
            row.explanation.profile_command = (
                f"ncu --target-processes all --profile-from-start off --set full {run}"
            )

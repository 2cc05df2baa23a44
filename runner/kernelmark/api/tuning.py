"""`bench tune` as a function."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from kernelmark.api import functions, suites
from kernelmark.api.result import KernelFailed, Result
from kernelmark.model.errors import UsageError
from kernelmark.model.values import as_python
from kernelmark.report.files import as_builtins
from kernelmark.report.observer import Observer
from kernelmark.runs.search.tuner import read_budget
from kernelmark.runs.spread.spread_run import execution_of
from kernelmark.worker.pool import Pool

_RUN_OPTIONS = ("json", "resume", "filter", "set", "require", "shard", "gpus", "slurm", "sbatch")


class Tuned(Result):
    @property
    def best(self) -> dict[str, Any]:
        """The winner's defines as keyword arguments, if there is one winner."""
        if len(winners := self.report["winners"]) != 1:
            raise UsageError(f"there are {len(winners)} winners; see result.report['winners']")
        return {name: as_python(value) for name, value in winners[0]["defines"].items()}


def tune(
    target: suites.AnyPath | Callable[..., object] | Mapping[str, Any],
    *,
    budget: str | float | None = None,
    check: bool = True,
    **options: Any,
) -> Tuned:
    """Finds the fastest right variant of each kernel that has `defines`.

    `target` is a suite file or a dict in its form, with the options of `kernelmark.run`. Or it is
    what `kernelmark.bench` takes, with that function's keywords, `defines` and `where`.
    `budget` is a time in all, such as "60s", or a count of variants for each search, as in "300x".
    After Ctrl-C it returns the best so far. Raises KernelFailed if a search has no winner or
    another kernel fails, unless `check` is false.
    """
    if not (
        isinstance(target, str | os.PathLike)
        or (isinstance(target, Mapping) and "suites" in target)
    ):
        keys = {key: options.pop(key) for key in list(options) if key not in _RUN_OPTIONS}
        target = functions.suite_of(target, **keys)
    request = suites.request_of(
        Path("python" if isinstance(target, Mapping) else target), **options
    )
    request = replace(
        request, budget=read_budget(budget, "budget"), document=suites.document_of(target)
    )
    with Pool() as pool:
        execution = execution_of(request, pool)
        try:
            execution.execute(Observer())
        except KeyboardInterrupt:
            if not execution.report.winners:
                raise
    result = Tuned(as_builtins(execution.report))
    if check and execution.report.has_failed:
        raise KernelFailed(result)
    return result

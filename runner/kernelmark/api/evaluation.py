"""`bench eval` as a function."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from kernelmark.api.result import Result
from kernelmark.api.suites import AnyPath, request_of
from kernelmark.model import values
from kernelmark.model.errors import UsageError
from kernelmark.problems.problem import Evaluation, stored
from kernelmark.report.files import as_builtins
from kernelmark.report.observer import Observer
from kernelmark.runs.spread.spread_run import execution_of
from kernelmark.worker.warm_pool import warm_pool


def _paths(given: AnyPath | Sequence[AnyPath]) -> list[Path]:
    return [Path(given)] if isinstance(given, str | os.PathLike) else list(map(Path, given))


def _file_for(name: str, text: str) -> Path:
    """In a folder of its own, so that its build serves again whatever it is evaluated beside."""
    try:
        file = values.name(name) + (".json" if text.lstrip().startswith("{") else ".py")
    except ValueError as error:
        raise UsageError(f"candidates: {error}") from None
    return stored({file: text}) / file


def evaluate(
    problems: AnyPath | Sequence[AnyPath],
    candidates: AnyPath | Sequence[AnyPath] | Mapping[str, str] = (),
    *,
    device: str | None = None,
    precision: str | None = None,
    keep_warm: bool = True,
    **options: Any,
) -> Result:
    """Checks and times candidates for KernelBench or SOL-ExecBench problems, as `bench eval` does.

    `candidates` are files and folders, or a dict of names and source texts. The other options are
    `timeout` and those of `kernelmark.run`. A candidate that fails is in the result, and raises
    nothing. Raises UsageError where the command would exit with 2.

    Unless `keep_warm` is false, two processes stay for the next call, with the last problem loaded.
    """
    if isinstance(candidates, Mapping):
        candidates = [_file_for(name, text) for name, text in candidates.items()]
    if not (paths := _paths(problems)):
        raise UsageError("name at least one problem")
    evaluation = Evaluation(paths, _paths(candidates), device, precision)
    request = replace(request_of(paths[0], **options), evaluation=evaluation)
    with warm_pool(keep_warm) as pool:
        execution = execution_of(request, pool)
        execution.execute(Observer())
    return Result(as_builtins(execution.report))

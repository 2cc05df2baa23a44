"""`bench history` as a function."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from kernelmark.api.suites import AnyPath, request_of
from kernelmark.report.files import as_builtins
from kernelmark.report.observer import Observer
from kernelmark.runs.history import History
from kernelmark.worker.pool import Pool


def history(
    span: str,
    path: AnyPath,
    *,
    filter: str | None = None,
    min_time: str | float | None = None,
    threads: int | str | Sequence[int | str] | None = None,
    min_effect: str | float | None = None,
    set: Mapping[str, object] | None = None,
    every: bool = False,
    json: AnyPath | None = None,
    resume: AnyPath | None = None,
) -> dict[str, Any]:
    """Measures the commits of `span`, such as "v1.0..main", and returns the report."""
    keys: dict[str, Any] = {"min_time": min_time, "threads": threads, "min_effect": min_effect}
    request = request_of(Path(path), filter=filter, set=set, json=json, resume=resume, **keys)
    with Pool() as pool:
        walk = History(span, request, pool, every)
        walk.execute(Observer())
    return as_builtins(walk.report)

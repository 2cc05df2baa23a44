"""`bench run`, `bench compare` and `bench merge` as functions."""

from __future__ import annotations

import sys
from collections.abc import Mapping, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

from kernelmark.api.documents import node_of
from kernelmark.model import values
from kernelmark.model.errors import unknown
from kernelmark.model.shard import Shard
from kernelmark.report.files import OutputFile, as_builtins, encode
from kernelmark.report.kinds import merged_kind
from kernelmark.report.merging import merge_files, part_files
from kernelmark.report.observer import Observer
from kernelmark.runs.comparing import Comparing, compare_files
from kernelmark.runs.request import Request
from kernelmark.runs.spread.spread_run import execution_of
from kernelmark.suite.document import Node
from kernelmark.suite.expand import Overrides
from kernelmark.suite.reader import SETTINGS
from kernelmark.worker.pool import Pool

AnyPath = str | PathLike[str]


def _as_text(value: object) -> str:
    is_list = isinstance(value, Sequence) and not isinstance(value, str)
    return ", ".join(map(str, value)) if is_list else str(value)  # type: ignore[call-overload]


def _caller() -> str:
    """The file and the line of the user's call."""
    frame, ours = sys._getframe(), f"{Path(__file__).parent}/"
    while frame.f_back and frame.f_code.co_filename.startswith(ours):
        frame = frame.f_back
    return f"{Path(frame.f_code.co_filename).name}:{frame.f_lineno}"


def document_of(suite: object) -> Node | None:
    return node_of(suite, _caller()) if isinstance(suite, Mapping) else None


def request_of(
    path: Path,
    *,
    filter: str | None = None,
    set: Mapping[str, object] | None = None,
    require: Sequence[str] = (),
    dry_run: bool = False,
    json: AnyPath | None = None,
    resume: AnyPath | None = None,
    shard: str | None = None,
    gpus: str | Sequence[int] | None = None,
    slurm: int | None = None,
    sbatch: Mapping[str, object] | None = None,
    **keys: object,
) -> Request:
    """From the options that the functions which run cases share. `keys` are a suite's."""
    for key in keys.keys() - {"threads", *SETTINGS}:
        raise TypeError(unknown("option", key, ("threads", *SETTINGS)))
    overrides = Overrides(
        {key: _as_text(value) for key, value in keys.items() if value is not None},
        {key: _as_text(value) for key, value in (set or {}).items()},
    )
    return Request(
        path,
        overrides,
        filter,
        [require] if isinstance(require, str) else require,
        dry_run,
        None if json is None else Path(json),
        None if resume is None else Path(resume),
        shard=None if shard is None else Shard.parse(shard, "shard"),
        gpus=None if gpus is None else _as_text(gpus),
        slurm=None if slurm is None else str(slurm),
        sbatch={name: str(value) for name, value in (sbatch or {}).items()},
    )


def run_request(request: Request, **own: Any) -> dict[str, Any]:
    """`own` are further fields of the request."""
    with Pool() as pool:
        execution = execution_of(replace(request, **own), pool)
        execution.execute(Observer())
    if comparison := execution.report.gate:
        comparison.check_gate_had_cases()
    return as_builtins(execution.report)


def run(
    path: AnyPath | Mapping[str, Any],
    *,
    filter: str | None = None,
    min_time: str | float | None = None,
    threads: int | str | Sequence[int | str] | None = None,
    repetitions: int | None = None,
    min_effect: str | float | None = None,
    set: Mapping[str, object] | None = None,
    require: Sequence[str] = (),
    dry_run: bool = False,
    json: AnyPath | None = None,
    resume: AnyPath | None = None,
    shard: str | None = None,
    gpus: str | Sequence[int] | None = None,
    slurm: int | None = None,
    sbatch: Mapping[str, object] | None = None,
    explain: bool = False,
    against: str | None = None,
    fail_above: str | float | None = None,
) -> dict[str, Any]:
    """Runs a suite file, or a dict in its form, and returns the report that `bench run` would save.

    The options are that command's flags. Nothing is printed, or saved without `json` or `resume`.
    Raises UsageError where the command would exit with 2.
    """
    request = request_of(
        Path("python") if isinstance(path, Mapping) else Path(path),
        filter=filter,
        min_time=min_time,
        threads=threads,
        repetitions=repetitions,
        min_effect=min_effect,
        set=set,
        require=require,
        dry_run=dry_run,
        json=json,
        resume=resume,
        shard=shard,
        gpus=gpus,
        slurm=slurm,
        sbatch=sbatch,
    )
    return run_request(
        request,
        explain=explain,
        against=against,
        fail_above=values.margin("fail_above", fail_above),
        document=document_of(path),
    )


def compare(
    old: AnyPath | dict[str, Any],
    new: AnyPath | dict[str, Any],
    *,
    fail_above: str | float | None = None,
    min_effect: str | float | None = None,
    drift: str | float | None = None,
    force: bool = False,
    filter: str | None = None,
    min_time: str | float | None = None,
) -> dict[str, Any]:
    """Compares two reports, saved or not, or two Google Benchmark executables.

    Returns what `bench compare --json` would save.
    """
    asked = Comparing(
        values.margin("fail_above", fail_above),
        values.margin("min_effect", min_effect),
        values.margin("drift", drift),
        force,
        filter,
        None if min_time is None else str(min_time),
    )
    before, after = (side if isinstance(side, dict) else Path(side) for side in (old, new))
    comparison = compare_files(before, after, asked, Observer())
    comparison.check_gate_had_cases()
    return as_builtins(comparison)


def merge(
    parts: Sequence[AnyPath], *, fail_above: str | float | None = None, json: AnyPath | None = None
) -> dict[str, Any]:
    """Joins the reports of a run's shards, and returns what `bench merge` would save."""
    files = part_files(list(map(Path, parts)), None if json is None else Path(json))
    report = merge_files(files, values.margin("fail_above", fail_above))
    if json is not None:
        kind = merged_kind(report.is_dry_run)
        OutputFile(Path(json), kind, lambda: dict.fromkeys(files, "a part")).write(encode(report))
    if report.gate:
        report.gate.check_gate_had_cases()
    return as_builtins(report)

"""Comparing two files: saved reports as they are, or executables by running them in turns."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from kernelmark.model.errors import UsageError
from kernelmark.report.model import Comparison
from kernelmark.report.observer import Observer
from kernelmark.report.reading import as_report, read_report
from kernelmark.report.saved import Titled, compare_reports
from kernelmark.system.executables import is_executable

# A file, or a report as a dictionary.
Given = Path | dict[str, Any]


@dataclass(frozen=True)
class Comparing:
    fail_above: float | None
    min_effect: float | None
    drift: float | None
    force: bool
    filter: str | None
    min_time: str | None


def _titled(given: Given, role: str) -> Titled:
    return (
        (role, as_report(given, role))
        if isinstance(given, dict)
        else (str(given), read_report(given))
    )


def compare_files(old: Given, new: Given, asked: Comparing, observer: Observer) -> Comparison:
    programs = [side for side in (old, new) if isinstance(side, Path) and is_executable(side)]
    if len(programs) == 2:
        return _compare_executables(programs[0], programs[1], asked, observer)
    sides = [_titled(s, role) for s, role in ((old, "old"), (new, "new")) if s not in programs]
    if programs:
        raise UsageError(
            f"{programs[0]} is an executable; give two, or save its report with `bench run`"
        )
    if asked.filter or asked.min_time:
        raise UsageError("--filter and --min-time are for executables, and not for saved reports")
    return compare_reports(
        sides[0], sides[1], asked.fail_above, asked.min_effect, asked.drift, asked.force
    )


def _compare_executables(old: Path, new: Path, asked: Comparing, observer: Observer) -> Comparison:
    # Saved reports are compared without waiting for these.
    from kernelmark.runs.request import Request
    from kernelmark.runs.suite_run import SuiteRun
    from kernelmark.suite.expand import Overrides
    from kernelmark.worker.pool import Pool

    if asked.drift is not None:
        raise UsageError("--drift is for saved reports; executables take turns, so it cancels")
    effect = None if asked.min_effect is None else f"{100 * asked.min_effect:f}%"
    keys = {"min_time": asked.min_time, "min_effect": effect}
    overrides = Overrides({key: text for key, text in keys.items() if text is not None})
    request = Request(new, overrides, asked.filter, fail_above=asked.fail_above, old_executable=old)
    with Pool() as pool:
        execution = SuiteRun(request, pool)
        execution.execute(observer)
    assert execution.report.comparison
    return execution.report.comparison

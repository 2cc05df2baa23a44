"""The verify stage: checking a group's kernels, and finding which of them damaged the data."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from kernelmark.model.errors import CaseFailed, Mismatch, Unavailable
from kernelmark.runs.case_run import CaseRun
from kernelmark.verify.verifier import POISON_AFTER, POISON_BEFORE
from kernelmark.worker.group_workers import GroupWorkers

# The turns in which a kernel may show again that it damages the data.
_SEARCH_TURNS, _SEARCH_TURN_SECONDS = 8, 1e-3


def passing(runs: Sequence[CaseRun]) -> list[CaseRun]:
    return [run for run in runs if run.is_passing]


def check_before_timing(
    runs: Sequence[CaseRun], workers: GroupWorkers, on_progress: Callable[[float], None]
) -> None:
    """Starts their processes side by side, but loads them in turn: an import may build a file."""
    runs = passing(runs)
    generation = runs[0].contender.generation if runs else 0
    errors = workers.start((run.contender.home for run in runs), generation)
    for index, run in enumerate(runs):
        on_progress(index / len(runs))
        if isinstance(error := errors.get(run.contender.home), CaseFailed | Unavailable):
            run.contender.error = error
        else:
            run.check(POISON_BEFORE)


def check_data(runs: Sequence[CaseRun], workers: GroupWorkers) -> None:
    """After those have been timed, and before any other is blamed for what they did."""
    workers.show_data()
    if damage := workers.repair():
        _blame(damage, runs, workers)


def check_after_timing(runs: Sequence[CaseRun], workers: GroupWorkers) -> None:
    check_data(runs, workers)
    for run in passing(runs):
        run.check(POISON_AFTER)


def check_other_datasets(runs: Sequence[CaseRun], workers: GroupWorkers) -> None:
    """Last of all, since it replaces the data that is timed."""
    runs = passing(runs)
    for name, applies in workers.other_datasets([run.case.kernel for run in runs]).items():
        if wanted := passing([run for run, does in zip(runs, applies, strict=True) if does]):
            try:
                workers.fill(name)
            except Unavailable:
                continue
            for run in wanted:
                run.check(POISON_BEFORE, is_timed_data=False)


def _blame(damage: str, runs: Sequence[CaseRun], workers: GroupWorkers) -> None:
    """For damage that no watched turn showed. Someone is blamed, even if it does not recur."""
    unwatched = [run for run in passing(runs) if not run.contender.is_watched] or passing(runs)
    suspects = [run for run in unwatched if run.case.kernel.is_users] or unwatched
    if len(suspects) > 1:
        for run in suspects:
            run.contender.is_watched = True
            for _ in range(_SEARCH_TURNS):
                run.contender.sample(_SEARCH_TURN_SECONDS)
        if len(passing(suspects)) < len(suspects):
            return
    names = ", ".join(dict.fromkeys(run.case.kernel.name for run in suspects))
    for run in suspects:
        run.contender.error = (
            Mismatch(f"{damage} while it was being timed")
            if len(suspects) == 1
            else CaseFailed("error", f"one of {names} {damage} while timed, and did not again")
        )

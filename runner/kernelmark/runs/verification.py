"""The verify stage: checking a group's kernels, and finding which of them damaged the data."""

from __future__ import annotations

import functools
import itertools
import random
from collections.abc import Callable, Sequence

from kernelmark.model.errors import CaseFailed, Mismatch, Unavailable
from kernelmark.runs.case_run import CaseRun
from kernelmark.stats.intervals import Estimate
from kernelmark.verify.verifier import POISON_AFTER, POISON_BEFORE
from kernelmark.worker.group_workers import GroupWorkers
from kernelmark.worker.judge_server import OtherDataset

# The turns in which a kernel may show again that it damages the data.
_SEARCH_TURNS, _SEARCH_TURN_SECONDS = 8, 1e-3
_SPOT_CHECK_CHANCE, _SPOT_CHECK_SECONDS = 1 / 16, 5e-4
# The limit is not exact, and below this size it is the cost of a call.
_MOST_OF_LIMIT, _LEAST_BYTES = 1.3, 64 << 10
_FAR_BEYOND = 4
# After the timing: time for so many calls, within these seconds.
_SPOT_CHECK_CALLS, _LAST_SPOT_CHECK = 20, (3e-3, 0.05)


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
    runs, last = passing(runs), None

    def check(other: OtherDataset, wanted: Sequence[CaseRun], is_changed: bool) -> bool:
        try:
            workers.fill(other.name, is_changed)
        except Unavailable:
            return False
        for run in wanted:
            run.check(POISON_BEFORE, other)
        return True

    for other in workers.other_datasets([run.case.kernel for run in runs]):
        wanted = passing(list(itertools.compress(runs, other.applies)))
        if wanted and check(other, wanted, is_changed=False):
            last = other, [run for run in wanted if run.case.kernel.is_users]
    # A cache may know its data by a sample, such as the first few values.
    if last and passing(last[1]):
        check(last[0], passing(last[1]), is_changed=True)


def spot_check_at_random(runs: Sequence[CaseRun], workers: GroupWorkers) -> None:
    """From now on, some of the users' kernels' turns are followed by calls that are checked."""
    rng = random.Random(workers.group.settings.seed)

    def after_turn(run: CaseRun) -> None:
        if rng.random() < _SPOT_CHECK_CHANCE:
            _spot_check(run, runs, workers, _SPOT_CHECK_SECONDS)

    for run in runs:
        if run.is_spot_checked:
            run.contender.after_turn = functools.partial(after_turn, run)


def spot_check_all(runs: Sequence[CaseRun], workers: GroupWorkers) -> None:
    for run in passing(runs):
        run.contender.after_turn = lambda: None
        if run.is_spot_checked:
            seconds = _SPOT_CHECK_CALLS * run.contender.call_seconds
            try:
                _spot_check(
                    run, runs, workers, min(max(seconds, _LAST_SPOT_CHECK[0]), _LAST_SPOT_CHECK[1])
                )
            except (CaseFailed, Unavailable) as error:
                run.contender.error = error


def _spot_check(
    run: CaseRun, runs: Sequence[CaseRun], workers: GroupWorkers, seconds: float
) -> None:
    try:
        run.spot_check(seconds)
    except Mismatch as mismatch:
        # Its inputs may have been damaged, by itself or by another.
        if damage := workers.repair():
            _blame(
                damage,
                [r for r in runs if r.contender.generation == run.contender.generation],
                workers,
            )
        else:
            raise Mismatch(f"while it was being timed: {mismatch}") from None


def _blame(damage: str, runs: Sequence[CaseRun], workers: GroupWorkers) -> None:
    """For damage that no watched turn showed. Someone is blamed, even if it does not recur."""
    unwatched = [run for run in passing(runs) if not run.contender.is_watched] or passing(runs)
    suspects = [run for run in unwatched if run.case.kernel.is_users] or unwatched
    if len(suspects) > 1:
        for run in suspects:
            run.contender.is_watched, run.contender.after_turn = True, lambda: None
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


def is_beyond(fraction: Estimate, most: float) -> bool:
    """On a busy machine, one stalled sample stretches the interval but not the median."""
    return fraction.low > most or fraction.value > _FAR_BEYOND * most


def refuse_impossible_times(runs: Sequence[CaseRun], workers: GroupWorkers) -> None:
    """Fails a user's kernel that is far faster than moving the bytes that it must move."""
    op, runs = workers.group.op, [run for run in passing(runs) if run.repetitions]
    reads, writes = op.signature.bytes_read, op.signature.bytes_written
    if not op.users_code and reads + writes >= _LEAST_BYTES:
        most = _MOST_OF_LIMIT
    elif writes >= _LEAST_BYTES and not op.signature.overwritten:
        # A user's operation may read little of an input, as a gather does, but must write it all.
        most = 2 * _MOST_OF_LIMIT * (reads + writes) / writes
    else:
        return
    fractions = {run: found for run in runs if (found := run.repetitions[0].fractions.memory)}
    # Unless the reference itself only returns a view.
    if any(f.value > most / 2 for run, f in fractions.items() if run.case.kernel.is_reference):
        return
    for run, fraction in fractions.items():
        if run.case.kernel.is_users and is_beyond(fraction, most):
            run.contender.error = Mismatch(
                f"it is {fraction.value:.3g}x as fast as this machine can move its bytes, so it "
                "cannot be doing all its work in the call"
            )

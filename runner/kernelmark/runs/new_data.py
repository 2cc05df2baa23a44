"""Finding a kernel that is quicker on data that it has just seen, and giving it its true time.

A cache, an early return and a branch predictor all gain from repeats. So a call on data that the
kernel has never seen, with its outputs poisoned, is timed beside a call on the usual data. Both
follow the same copying to the same addresses, so that only the repetition differs.
"""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from dataclasses import replace

from kernelmark.model.errors import CaseFailed, Unavailable
from kernelmark.runs.case_run import CaseRun
from kernelmark.runs.verification import passing
from kernelmark.stats.intervals import Estimate, median
from kernelmark.verify.verifier import POISON_AFTER
from kernelmark.worker.group_workers import GroupWorkers

_ROUNDS = 7
_LEAST_SHARE = 0.1  # Of the usual time. One call cannot show a smaller gap.
# What one call's time can be off by: on a CPU, and with a GPU's launch and wait.
_RESOLUTION = {True: 50e-9, False: 4e-6}
# On a CPU, a lone call takes at most so many times the usual time, plus so many seconds.
_COLD_FACTOR, _COLD_SECONDS = 4.0, 50e-6


def _gap(run: CaseRun, workers: GroupWorkers, is_judged: bool) -> float | None:
    """How much longer a call takes on new data, if that is enough to count."""
    usual, is_cpu = run.repetitions[0].series.median().value, workers.group.backend == "cpu"
    try:
        repeated, called = run.contender.call_on_new_data(POISON_AFTER)
        if is_judged:
            workers.judge(run.case.kernel.rounding, POISON_AFTER, called.snapshot, is_new=True)
    except (CaseFailed, Unavailable) as error:
        run.contender.error = error
        return None
    if is_cpu:
        # A kernel that drops calls while it is busy is slow on any lone call.
        repeated = min(repeated, _COLD_FACTOR * usual + _COLD_SECONDS)
    gap = called.sample.seconds - repeated
    return gap if gap > _LEAST_SHARE * max(usual, repeated) + _RESOLUTION[is_cpu] else None


def time_on_new_data(runs: Sequence[CaseRun], workers: GroupWorkers) -> None:
    """Most kernels show no gap in the first round, and cost no more."""
    gaps: dict[CaseRun, list[float | None]] = {
        run: [] for run in passing(runs) if run.case.kernel.is_users and run.repetitions
    }
    if not workers.group.op.signature.outputs:
        return
    for number in itertools.count():
        # One round without a gap may be noise, unless it is the first.
        gaps = {
            run: g
            for run, g in gaps.items()
            if run.is_passing and g[:1] != [None] and g.count(None) < 2
        }
        if not gaps or number == _ROUNDS:
            break
        workers.draw_new_data(number)
        for run, found in gaps.items():
            found.append(_gap(run, workers, is_judged=number == 0))
    for run, found in gaps.items():
        _add(run, median([gap for gap in found if gap]))


def _add(run: CaseRun, gap: Estimate) -> None:
    for index, repetition in enumerate(run.repetitions):
        before = repetition.series.median().value
        repetition.series.add(gap)
        share = before / (before + gap.value)
        run.repetitions[index] = replace(repetition, fractions=repetition.fractions.times(share))
    times = f"{1 / share:.1f}" if share > 0.1 else f"{1 / share:,.0f}"
    run.notes.append(f"timed on new data, which takes {times} times as long as repeated data")

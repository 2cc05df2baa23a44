"""Finding the fastest way to move a group's bytes, on its own buffers and threads."""

import contextlib
import math

from kernelmark import _core, machine
from kernelmark.backends.base import Backend, Unavailable
from kernelmark.backends.dataset import Dataset
from kernelmark.backends.loops import NativeEntry
from kernelmark.engine.sampling import Runner, Sampler

# Below this, one thread may beat a team, and is then the limit for the team too.
_SMALL_BYTES = 16 << 20
# Below this, one thread has finished before a team has met.
_TINY_BYTES = 16 << 10
# How far behind the leader a variant may be after each heat, and stay in the race. None leaves on
# one sample: a noisy one could put the best out, and flatter every kernel.
_MARGINS = (math.inf, 1.4, 1.15, 1.07)
_LONG_CALL = 0.02  # Steady enough to be judged on two heats.
_FINALISTS = 2


def race_limits(dataset: Dataset, backend: Backend, sampler: Sampler, threads: int) -> list[Runner]:
    """The best variants. More than one, since noise can hide which of two is faster."""
    reads, writes = dataset.op.traffic()
    if not any(reads):
        return []
    sizes = (*reads, *[0] * (_core.MAX_INPUTS - len(reads)), *writes)
    kind = "copy_limit" if any(writes) else "read_limit"
    teams = {1 if sum(sizes) < _TINY_BYTES else min(threads, len(machine.cpus()))}
    if sum(sizes) < _SMALL_BYTES:
        teams.add(1)
    times: dict[Runner, list[float]] = {}
    for (op, _), address in backend.inventory.natives.items():
        if op == kind and isinstance(address, int):
            with contextlib.suppress(Unavailable):
                entry = NativeEntry(address, sizes)
                times |= {Runner(backend.timer(entry, dataset, team)): [] for team in teams}
    if not times:
        return []
    ranking = list(times)
    for margin in _MARGINS:
        for runner in sampler.shuffled(ranking):
            runner.sample(sampler.slice)
            times[runner].append(runner.call_seconds)
        # Noise only ever adds time.
        score = {runner: min(times[runner]) for runner in ranking}
        best = min(score.values())
        ranking = sorted((r for r in ranking if score[r] <= best * margin), key=score.__getitem__)
        if math.isfinite(margin) and (len(ranking) <= _FINALISTS or best > _LONG_CALL):
            break
    return ranking[:_FINALISTS]

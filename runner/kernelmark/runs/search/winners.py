"""Choosing the winner among the finalists, and spelling it for the user's own code."""

import shlex
from collections.abc import Mapping

from msgspec import UNSET

from kernelmark.model.kernel import Kernel, UserFunction, UserSource
from kernelmark.model.values import as_python
from kernelmark.report.searches import Winner
from kernelmark.runs.search.space import Space
from kernelmark.stats import intervals
from kernelmark.stats.intervals import Estimate
from kernelmark.stats.series import Series

_LAUNCH_OPTIONS = ("num_warps", "num_stages", "num_ctas", "maxnreg")


def _flags(kernel: Kernel) -> str:
    return shlex.join(f"-D{name}={value}" for name, value in kernel.defines.items())


def _triton_config(kernel: Kernel) -> str:
    values = {name: as_python(value) for name, value in kernel.defines.items()}
    options = [f"{name}={values.pop(name)!r}" for name in _LAUNCH_OPTIONS if name in values]
    return f"triton.Config({', '.join((repr(values), *options))})"


def _ratio(one: Series, other: Series) -> Estimate:
    """Round by round, as they took turns, and without the turns in which either lost its CPU."""
    one, other = (Series(by_round=series.undisturbed()) for series in (one, other))
    if len(one.by_round.keys() & other.by_round.keys()) >= intervals.ENOUGH_SAMPLES:
        return one.over(other)
    return intervals.unpaired_speedup(one.median(), other.median(), drift=0).speedup


def choose(space: Space, finalists: Mapping[int, Series]) -> Winner:
    pivot = max(finalists.values(), key=lambda series: len(series.undisturbed()))
    ratios = {index: _ratio(series, pivot).value for index, series in finalists.items()}
    best, *others = sorted(ratios, key=ratios.__getitem__)
    seconds = finalists[best].median().value
    space.update_times({index: seconds * ratios[index] / ratios[best] for index in ratios})
    # No variant's few samples in the race overrule the final.
    space.set_times({index: seconds for index, time in space.times().items() if time < seconds})
    space.set_checked(finalists)

    def is_tie(index: int) -> bool:
        speedup = _ratio(finalists[best], finalists[index])
        return intervals.verdict(speedup, space.group.settings.min_effect) != "slower"

    search, case = space.search(), space.cases[best]
    kernel = case.kernel
    may_be_triton = isinstance(kernel.code, UserFunction) and (
        kernel.backend != "cpu" or kernel.defines.keys() & _LAUNCH_OPTIONS
    )
    return Winner(
        suite=search.suite,
        params=search.params,
        backend=search.backend,
        kernel=search.kernel,
        threads=search.threads,
        name=case.name,
        defines=kernel.defines,
        ties=[space.cases[index].kernel.defines for index in others if is_tie(index)],
        flags=_flags(kernel) if isinstance(kernel.code, UserSource) else UNSET,
        triton_config=_triton_config(kernel) if may_be_triton else UNSET,
    )

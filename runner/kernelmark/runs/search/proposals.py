"""Which variants to try next, when there are more than the budget allows."""

from __future__ import annotations

import contextlib
import math
import warnings
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import optuna

from kernelmark.model.values import Value, as_python

# Of each wave, the share that differs from one of the fastest so far in a single define.
_NEIGHBOURS_SHARE = 0.5
_FAILURE_PENALTY = 1.0  # Beyond the slowest, as a logarithm.


@contextlib.contextmanager
def _quietly() -> Iterator[None]:
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        optuna.logging.set_verbosity(verbosity)


class Proposer:
    """Optuna's TPE finds the good regions, and steps from the fastest variants find their best.

    Variants go by their index in the list, and a define's values by their rank.
    """

    def __init__(self, variants: Sequence[Mapping[str, Value]], seed: int) -> None:
        self._axes: dict[str, optuna.distributions.BaseDistribution] = {}
        columns, has_order = [], []
        for name in variants[0]:
            values = list(dict.fromkeys(variant[name] for variant in variants))
            has_order.append(all(isinstance(as_python(v), int | float) for v in values))
            if has_order[-1]:
                values.sort(key=lambda value: as_python(value) or 0)
                self._axes[name] = optuna.distributions.IntDistribution(0, len(values) - 1)
            else:
                self._axes[name] = optuna.distributions.CategoricalDistribution(range(len(values)))
            rank = {value: number for number, value in enumerate(values)}
            columns.append([rank[variant[name]] for variant in variants])
        self._points, self._has_order = np.array(columns).T, np.array(has_order)
        self._rng = np.random.default_rng(seed)

    def _steps(self, point: Sequence[int]) -> np.ndarray:
        """From the point to each variant, along each define."""
        steps: np.ndarray = np.abs(self._points - point)
        return np.where(self._has_order, steps, steps > 0)

    def _study(self, seconds: Mapping[int, float | None]) -> optuna.Study:
        """A new one each time, since later samples correct earlier times."""
        seed = int(self._rng.integers(2**31))
        sampler = optuna.samplers.TPESampler(multivariate=True, constant_liar=False, seed=seed)
        study = optuna.create_study(sampler=sampler)
        worst = math.log(max(filter(None, seconds.values()), default=1.0)) + _FAILURE_PENALTY
        study.add_trials(
            optuna.trial.create_trial(
                params=dict(zip(self._axes, self._points[index].tolist(), strict=True)),
                distributions=self._axes,
                value=math.log(time) if time else worst,
            )
            for index, time in seconds.items()
        )
        return study

    def _neighbours(self, seconds: Mapping[int, float | None]) -> Iterator[int]:
        for _, index in sorted((time, index) for index, time in seconds.items() if time):
            steps = self._steps(self._points[index])
            near = self._rng.permutation(np.flatnonzero((steps > 0).sum(axis=1) == 1))
            yield from near[np.argsort(steps[near].sum(axis=1), kind="stable")].tolist()

    def propose(self, seconds: Mapping[int, float | None], count: int) -> list[int]:
        """`seconds` has each variant that has been tried, with None for one that failed."""
        chosen, is_taken = list[int](), np.zeros(len(self._points), bool)
        is_taken[list(seconds)] = True
        count = min(count, len(self._points) - len(seconds))
        for index in self._neighbours(seconds):
            if len(chosen) >= _NEIGHBOURS_SHARE * count:
                break
            if not is_taken[index]:
                is_taken[index] = True
                chosen.append(index)
        with _quietly():
            study = self._study(seconds)
            while len(chosen) < count:
                params = study.ask(self._axes).params
                # It may have been tried already, or be left out by `where`.
                distances = self._steps([params[name] for name in self._axes]).sum(axis=1)
                distances = distances + self._rng.random(len(distances))
                index = int(np.where(is_taken, math.inf, distances).argmin())
                is_taken[index] = True
                chosen.append(index)
        return chosen

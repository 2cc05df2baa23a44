"""A contender is anything that takes turns: it can run n calls, and give the time."""

from __future__ import annotations

import contextlib
import math
from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterator

from kernelmark.backends.timer import Sample
from kernelmark.model.errors import CaseFailed, Unavailable
from kernelmark.stats.series import Round, Series


class Contender(ABC):
    # The fewest that it gets in each generation, even if it is slower than max_time.
    samples_per_generation = 3

    def __init__(self, process: Hashable = None, warmup: float = 0.0) -> None:
        self.process, self.warmup = process, warmup
        # Those that are in every round that this one is in, and those that are in some.
        self.partners: list[Contender] = []
        self.limit_kernels: list[Contender] = []
        self.error: CaseFailed | Unavailable | None = None
        self.series = Series(process)
        self.call_seconds = 0.0
        self._calls = 1

    @abstractmethod
    def run(self, calls: int) -> Sample:
        """Times about that many calls, or fewer if it can do no more. Raises what `error` holds."""

    @contextlib.contextmanager
    def noting_errors(self) -> Iterator[None]:
        try:
            yield
        except (CaseFailed, Unavailable) as error:
            self.error = error

    def sample(self, length: float) -> Sample | None:
        """Times calls for about `length` seconds. None if it has failed."""
        while not self.error:
            expected = self._calls * self.call_seconds
            if expected and not length / 2 <= expected <= 4 * length:
                self._calls = math.ceil(length / self.call_seconds)
            with self.noting_errors():
                sample = self.run(self._calls)
            if self.error:
                break
            self.call_seconds = max(sample.seconds, 1e-9) / sample.calls
            # In a much shorter sample, reading the clock would count.
            if sample.seconds >= length / 2 or sample.calls < self._calls:
                return sample
            self._calls = sample.calls
        return None

    def record(self, key: Round, sample: Sample) -> None:
        self.series.by_round[key] = max(sample.seconds, 1e-9) / sample.calls
        if sample.running_share is not None:
            self.series.preempted[key] = sample.running_share
        self.series.calls += sample.calls
        self.series.seconds += sample.seconds
        self.series.cpu_seconds += sample.cpu_seconds

    def start_series(self) -> None:
        self.series = Series(self.process)

"""A benchmark of a Google Benchmark executable, as a contender. Each turn is a short launch."""

import statistics
from typing import NamedTuple

from kernelmark.backends.timer import Sample
from kernelmark.measure.contender import Contender
from kernelmark.model.case import Settings
from kernelmark.model.errors import Unavailable
from kernelmark.model.kernel import Benchmark
from kernelmark.report.model import NANOSECONDS_IN, Row
from kernelmark.stats.series import Round
from kernelmark.worker import executables

# Of timed work in a launch, in seconds.
_SHORTEST, _LONGEST = 0.003, 0.1
# Where starting costs far more than the timed work, that is lengthened to this share of it.
_SHARE_OF_SET_UP = 0.25
# A launch of this many repetitions shows how long it takes to come this near its settled time.
_PROBES, _WARM = 7, 1.04
# One run is always thrown away, since a first call may fault pages in or fill a table.
_ONE_RUN = 1e-9
_MOST_LAUNCHES = 20  # Into which min_time is cut.
_MOST_ITERATIONS = 10**9  # Google Benchmark's own, until version 1.8.
_OPTIMISED_AWAY = "its loop takes no time; pass the result to benchmark::DoNotOptimize"


class Timing(NamedTuple):
    """Of a launch, in seconds."""

    length: float = _SHORTEST
    warmup: float = _ONE_RUN


def _sample(row: Row) -> Sample:
    calls = max(1, row.iterations)
    return Sample(calls, *(calls * t / NANOSECONDS_IN["s"] for t in (row.real_time, row.cpu_time)))


class ExecutableContender(Contender):
    # Each is from a process of its own.
    samples_per_generation = 1

    def __init__(self, benchmark: Benchmark, run: executables.Run, settings: Settings) -> None:
        super().__init__(process=object())
        self._benchmark, self._run, self._timeout = benchmark, run, settings.timeout
        self.timing, self._asked_length = Timing(), settings.min_time.seconds / _MOST_LAUNCHES
        self.launches: list[Row] = []

    def _launch(self, calls: int, repetitions: int = 1) -> executables.Launch:
        takes_iterations = self._benchmark.executable.takes_iterations
        # Given a time, it finds the count by trying ever more, and repeats the set-up for each.
        if takes_iterations and self.launches:
            min_time = f"{min(max(1, calls // self.launches[0].threads), _MOST_ITERATIONS)}x"
        else:
            # It overshoots a time by 40%.
            seconds = max(self.timing.length, calls * self.call_seconds) / 1.4
            min_time = f"{seconds:.6f}" + "s" * takes_iterations
        flags = (min_time, self.timing.warmup, repetitions)
        launch = executables.launch(self._benchmark, *flags, self._run, self._timeout)
        if launch.headline.iterations >= _MOST_ITERATIONS and launch.headline.real_time < 1e-4:
            raise Unavailable(_OPTIMISED_AWAY)
        self.launches.append(launch.headline)
        return launch

    def calibrate(self) -> None:
        """Chooses `timing` from what launches cost. Raises what `error` holds."""
        first = self._launch(1)
        calls, seconds, *_ = _sample(first.headline)
        self.call_seconds = seconds / calls
        length = min(_SHARE_OF_SET_UP * (first.seconds - seconds), _LONGEST)
        if max(length, self.call_seconds) > _SHORTEST:
            self.timing = Timing(max(length, _SHORTEST), length)
            return
        # A branch predictor or a clock can take many milliseconds to settle in a new process.
        times = self._launch(round(_SHORTEST / self.call_seconds), _PROBES).repetitions
        settled = statistics.median(times[len(times) // 2 :])
        slow = next(index for index, time in enumerate(times) if time <= _WARM * settled)
        self.timing = Timing(_SHORTEST, max(_ONE_RUN, 1.5 * slow * _SHORTEST))

    def sample(self, length: float) -> Sample | None:
        return super().sample(max(length, self.timing.length, self._asked_length))

    def record(self, key: Round, sample: Sample) -> None:
        super().record(key, sample)
        # One that fixes its own iterations may do so little that min_time would never be reached.
        self.series.seconds += max(0.0, self.timing.length - sample.seconds)

    def run(self, calls: int) -> Sample:
        return _sample(self._launch(calls).headline)

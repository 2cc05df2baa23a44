"""A benchmark of a Google Benchmark executable, as a contender. Each turn is a short launch."""

from kernelmark.backends.timer import Sample
from kernelmark.measure.contender import Contender
from kernelmark.model.case import Settings
from kernelmark.model.kernel import Benchmark
from kernelmark.report.model import NANOSECONDS_IN, Row
from kernelmark.stats.series import Round
from kernelmark.worker import executables

# Of timed work in a launch, in seconds.
_SHORTEST, _LONGEST = 0.003, 0.1
# Where starting costs far more than the timed work, that is lengthened to this share of it.
_SHARE_OF_SET_UP = 0.25
_MOST_ITERATIONS = 10**9


class ExecutableContender(Contender):
    # Each is from a process of its own.
    samples_per_generation = 1

    def __init__(self, benchmark: Benchmark, run: executables.Run, settings: Settings) -> None:
        super().__init__(process=object())
        self._benchmark, self._run, self._timeout = benchmark, run, settings.timeout
        self._length = _SHORTEST
        self.launches: list[Row] = []

    def sample(self, length: float) -> Sample | None:
        return super().sample(max(length, self._length))

    def record(self, key: Round, sample: Sample) -> None:
        super().record(key, sample)
        # One that fixes its own iterations may do so little that min_time would never be reached.
        self.series.seconds += max(0.0, self._length - sample.seconds)

    def _min_time(self, calls: int) -> str:
        executable = self._benchmark.executable
        # Given a time, it finds the count by trying ever more, and repeats the set-up for each.
        if executable.takes_iterations and self.launches:
            return f"{min(max(1, calls // self.launches[0].threads), _MOST_ITERATIONS)}x"
        seconds = max(self._length, calls * self.call_seconds / 2)
        return f"{seconds:.6f}" + "s" * executable.takes_iterations

    def run(self, calls: int) -> Sample:
        min_time = self._min_time(calls)
        row, whole = executables.launch(self._benchmark, min_time, self._run, self._timeout)
        done = max(1, row.iterations)
        seconds, cpu_seconds = (
            done * t / NANOSECONDS_IN["s"] for t in (row.real_time, row.cpu_time)
        )
        # Only once, since untimed work may grow with the timed, and would drive this ever up.
        if not self.launches:
            self._length = min(max(_SHORTEST, _SHARE_OF_SET_UP * (whole - seconds)), _LONGEST)
        self.launches.append(row)
        return Sample(done, seconds, cpu_seconds)

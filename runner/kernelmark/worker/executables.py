"""Listing and launching the benchmarks of a Google Benchmark executable, from version 1.7 on."""

import json
import os
import re
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import msgspec

from kernelmark.model.errors import CaseFailed, Unavailable
from kernelmark.model.kernel import Benchmark, Executable
from kernelmark.report import google
from kernelmark.report.model import Row
from kernelmark.worker.commands import RESULT_FILE, Command, Finished, last_lines
from kernelmark.worker.process import describe_exit

# Takes a command and its timeout. Raises CaseFailed.
Run = Callable[[Command, float], Finished]

_LISTING_SECONDS = 600.0
_SHOWN_LINES = 10
_LOADER_LINE = re.compile(
    r"^ *\d+:\t(?:(?:calling init|initialize program): (.+)|.*)\n", re.MULTILINE
)
_BANNER = re.compile(
    r"^(\d{4}-\d\d-\d\dT|Running |Run on \(|CPU Caches:|  L\d |Load Average:|\*{3}WARNING).*\n",
    re.MULTILINE,
)
_NOTHING = "$^"  # As a filter.


class Listing(NamedTuple):
    benchmarks: list[Benchmark]
    files: list[str]  # The executable and the libraries that it loads.


class Launch(NamedTuple):
    headline: Row
    repetitions: list[float]  # The time of each.
    seconds: float  # From start to exit.


def _command(executable: Executable, *flags: str, **variables: str) -> Command:
    # These variables are for `bench`, which has read them.
    inherited = {k: v for k, v in os.environ.items() if not k.startswith("BENCHMARK_")}
    own = executable.checkout.variables if executable.checkout else {}
    if folders := executable.library_folders:
        own["LD_LIBRARY_PATH"] = ":".join(
            filter(None, (*folders, inherited.get("LD_LIBRARY_PATH")))
        )
    words = [str(executable.path), *executable.arguments, *(f"--benchmark_{f}" for f in flags)]
    return Command(words, executable.folder, inherited | own | variables)


def _cause(done: Finished) -> str:
    said = last_lines(_BANNER.sub("", _LOADER_LINE.sub("", done.errors)), _SHOWN_LINES)
    return describe_exit(done.code) + f":\n{said}" * bool(said)


def list_benchmarks(executable: Executable, run: Run) -> Listing:
    """Raises CaseFailed."""

    def listed(*flags: str) -> Finished:
        flags = ("list_tests=true", "format=console", *flags)
        return run(_command(executable, *flags, LD_DEBUG="libs"), _LISTING_SECONDS)

    # With nothing selected, it shows what else the program prints, and whether it knows `1x`.
    chatter = listed(f"filter={_NOTHING}", "min_time=1x")
    done = listed()
    if done.code:
        raise CaseFailed("error", f"cannot list its benchmarks: {_cause(done)}")
    takes_iterations = chatter.code == 0 and "expected to be a double" not in chatter.errors
    if not takes_iterations:
        chatter = listed(f"filter={_NOTHING}")
    other = set(chatter.output.splitlines())
    names = [line for line in done.output.splitlines() if line and line not in other]
    if not names:
        raise CaseFailed("error", "it lists no benchmark; is it built with Google Benchmark?")
    executable = replace(executable, takes_iterations=takes_iterations)
    distinct = zip(google.distinct_names(names), names, strict=True)
    libraries = (
        str(executable.folder / path) for path in _LOADER_LINE.findall(done.errors) if path
    )
    return Listing(
        [Benchmark(executable, name, registered) for name, registered in distinct],
        list(dict.fromkeys(map(os.path.realpath, (str(executable.path), *libraries)))),
    )


def launch(
    benchmark: Benchmark, min_time: str, warmup: float, repetitions: int, run: Run, timeout: float
) -> Launch:
    """Raises CaseFailed, or Unavailable if the benchmark skips itself."""
    exactly = re.sub(r"[.^$*+?()[{|\\]", r"\\\g<0>", benchmark.registered_name)
    flags = (
        *(f"filter=^{exactly}$", "list_tests=false", f"out={RESULT_FILE}", "out_format=json"),
        *(f"min_time={min_time}", f"min_warmup_time={warmup:g}", f"repetitions={repetitions}"),
    )
    done = run(_command(benchmark.executable, *flags), timeout)
    if done.code:
        raise CaseFailed("crashed", _cause(done))
    try:
        text = done.result.decode(errors="replace")
        document = json.loads(text, object_pairs_hook=google.keep_repeated_keys, strict=False)
        report = google.convert(document)
    except (ValueError, msgspec.ValidationError):
        raise CaseFailed("error", f"it gave no result, and {_cause(done)}") from None
    for failure in report.failed:
        if failure.name == benchmark.name:
            raise CaseFailed("error", failure.message)
    for row in report.headlines():
        if row.run_name == benchmark.name:
            runs = [r for r in report.benchmarks if r.name == row.run_name]
            headline = msgspec.structs.replace(row, iterations=runs[0].iterations)
            return Launch(headline, [each.real_time for each in runs], done.seconds)
    reasons = (skip.message for skip in report.skipped if skip.name == benchmark.name)
    raise Unavailable(next(reasons, "") or "it reported nothing under this name")

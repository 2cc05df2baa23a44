"""Bursts of load, such as the neighbours of a shared CI machine make."""

import contextlib
import multiprocessing
import os
import random
import time
from collections.abc import Iterator

_MEAN_BUSY, _MEAN_IDLE = 0.2, 0.4  # Seconds.


def _burst(seed: int) -> None:
    rng, memory = random.Random(seed), bytearray(32 << 20)
    while True:
        time.sleep(rng.expovariate(1 / _MEAN_IDLE))
        end = time.monotonic() + rng.expovariate(1 / _MEAN_BUSY)
        while time.monotonic() < end:
            memory.reverse()


@contextlib.contextmanager
def bursts() -> Iterator[None]:
    """A process for each CPU, each of which is busy for a third of the time."""
    seeds = os.sched_getaffinity(0)
    processes = [multiprocessing.Process(target=_burst, args=(s,), daemon=True) for s in seeds]
    for process in processes:
        process.start()
    try:
        yield
    finally:
        for process in processes:
            process.kill()

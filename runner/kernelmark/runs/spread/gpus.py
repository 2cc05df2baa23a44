"""A job for each GPU of this host, on CPUs of its own."""

from __future__ import annotations

import os
import pickle
import subprocess
import sys
from collections.abc import Sequence

from kernelmark.backends import devices
from kernelmark.model.errors import UsageError
from kernelmark.runs.request import Request
from kernelmark.runs.spread.parts import Part
from kernelmark.system import machine
from kernelmark.worker.commands import last_lines
from kernelmark.worker.pool import Pool

_SECONDS_TO_SAVE = 30


def _chosen(text: str, names: Sequence[str]) -> list[int]:
    if text.strip().lower() == devices.EVERY_DEVICE:
        return list(range(len(names)))
    known = {str(index): index for index in range(len(names))}
    words = [word.strip() for word in text.split(",")]
    if not known.keys() >= set(words) or len(set(words)) < len(words):
        raise UsageError(
            f"--gpus: write `all`, or different indices such as 0,2, not {text!r}; this host has "
            f"{devices.listing(names)}"
        )
    return [known[word] for word in words]


class GpuJobs:
    retries = 1

    def __init__(self, text: str, pool: Pool) -> None:
        if not (names := pool.device_names("cuda") or pool.device_names("hip")):
            raise UsageError(f"--gpus: there is none; {pool.inventory('cuda').unavailable}")
        self._gpus, cores = _chosen(text, names), machine.cores()
        self.total = len(self._gpus)
        # Equal shares, so that `threads: max` means the same in every part.
        if not (each := len(cores) // self.total):
            raise UsageError(
                f"--gpus: {self.total} GPUs need a core each, and there are {len(cores)}"
            )
        shares = (cores[at * each : (at + 1) * each] for at in range(self.total))
        self._cpus = [[cpu for core in share for cpu in core] for share in shares]
        self._processes: dict[int, subprocess.Popen[bytes]] = {}

    def start(self, request: Request, parts: Sequence[Part]) -> None:
        for part in parts:
            index = part.shard.number - 1
            with (part.folder / "log").open("wb") as log, machine.running_on(self._cpus[index]):
                process = self._processes[part.shard.number] = subprocess.Popen(
                    [sys.executable, "-P", "-m", "kernelmark.runs.spread.parts"],
                    stdin=subprocess.PIPE,
                    stdout=log,
                    stderr=log,
                    env=os.environ | devices.only_gpu(self._gpus[index]),
                    start_new_session=True,  # Ctrl-C reaches it once, through `cancel`.
                )
            assert process.stdin
            with process.stdin:
                pickle.dump((request, part), process.stdin)

    def alive(self) -> set[int]:
        return {number for number, process in self._processes.items() if process.poll() is None}

    def cancel(self) -> None:
        for process in self._processes.values():
            process.terminate()
        for process in self._processes.values():
            try:
                process.wait(_SECONDS_TO_SAVE)
            except subprocess.TimeoutExpired:
                process.kill()

    def last_words(self, part: Part) -> str:
        return last_lines((part.folder / "log").read_text(errors="replace"), 10)

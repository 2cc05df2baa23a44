"""Keeping to a Slurm job's share of the CPUs, where the cluster does not enforce it."""

import contextlib
import os
import socket
from collections.abc import Sequence

_claims: list[socket.socket] = []  # Linux releases them however this process ends.


def _claim(cpu: int) -> bool:
    with contextlib.ExitStack() as stack, contextlib.suppress(OSError):
        claim = stack.enter_context(socket.socket(socket.AF_UNIX))
        claim.bind(f"\0kernelmark-cpu-{cpu}")
        _claims.append(claim)
        stack.pop_all()
        return True
    return False


def allocated(cpus: Sequence[int]) -> Sequence[int]:
    """As many of them as the job was given, and if possible none that another run has taken."""
    given = os.environ.get("SLURM_CPUS_PER_TASK") or os.environ.get("SLURM_CPUS_ON_NODE", "")
    if not given.isdigit() or not 0 < int(given) < len(cpus):
        return cpus
    taken: list[int] = []
    for cpu in cpus:
        taken += [cpu] * (len(taken) < int(given) and _claim(cpu))
    return [*taken, *(cpu for cpu in cpus if cpu not in taken)][: int(given)]

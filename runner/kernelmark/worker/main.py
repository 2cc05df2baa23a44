"""The process that kernels run in: python -m kernelmark.worker.main PARENT PIPE STATUS."""

import functools
import gc
import os
import sys
from multiprocessing.connection import Connection

from kernelmark import _core
from kernelmark.backends import BACKENDS
from kernelmark.backends.base import Backend, Inventory, Unavailable
from kernelmark.report.model import Skip
from kernelmark.runs.group_run import Trial
from kernelmark.worker import redirect
from kernelmark.worker.protocol import (
    Finished,
    GroupError,
    ListDevices,
    RunGroup,
    Spoilt,
    Status,
    TakeInventory,
    UnknownCulprit,
)
from kernelmark.worker.user_code import describe_error


@functools.cache
def _backend(name: str, device: int | None) -> Backend:
    return BACKENDS[name].on_device(device)


def _take_inventory(request: TakeInventory) -> Inventory:
    try:
        return _backend(request.backend, request.device).inventory
    except Unavailable as obstacle:
        return Inventory(str(obstacle))


def _run_group(request: RunGroup, status: Status, pipe: Connection) -> object:
    group = request.group
    try:
        backend = _backend(group.backend, request.device)
        try:
            trial = Trial(group, backend, status, pipe)
        except Unavailable as obstacle:
            for case in group.cases:
                pipe.send(Skip(case.name, case.kernel.name, str(obstacle)))
            return Finished([])
        return Finished(trial.run(request.mode))
    except (Spoilt, UnknownCulprit) as ending:
        return ending
    except MemoryError:
        return GroupError("out of memory")
    except Exception as error:
        return GroupError(describe_error(error))


def main() -> None:
    _core.die_with_parent()
    parent, pipe_descriptor, status_descriptor = map(int, sys.argv[1:])
    # It may have died while this process started, and left a request in the pipe.
    if os.getppid() != parent:
        return
    redirect.install()
    os.set_inheritable(pipe_descriptor, False)
    pipe, status = Connection(pipe_descriptor), Status(status_descriptor)
    # What exists by now lives for good, and collections need not visit it.
    gc.freeze()
    while True:
        try:
            request = pipe.recv()
        except EOFError:
            return
        if isinstance(request, TakeInventory):
            pipe.send(_take_inventory(request))
            continue
        if isinstance(request, ListDevices):
            pipe.send(BACKENDS[request.backend].device_names())
            continue
        ending = _run_group(request, status, pipe)
        pipe.send(ending)
        if not isinstance(ending, Finished):
            return
        _backend(request.group.backend, request.device).release_memory()


if __name__ == "__main__":
    main()

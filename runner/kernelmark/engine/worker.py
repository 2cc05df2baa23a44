"""The process that kernels run in: python -m kernelmark.engine.worker PIPE STATUS."""

import functools
import gc
import os
import sys
from multiprocessing.connection import Connection

from kernelmark import _core
from kernelmark.backends import BACKENDS
from kernelmark.backends.base import Backend, Inventory, Unavailable
from kernelmark.engine.protocol import (
    Finished,
    GroupError,
    RunGroup,
    Spoilt,
    Status,
    TakeInventory,
    UnknownCulprit,
)
from kernelmark.engine.trial import Trial
from kernelmark.user_code import describe_error


@functools.cache
def _backend(name: str) -> Backend:
    return BACKENDS[name]()


def _take_inventory(name: str) -> Inventory:
    try:
        return _backend(name).inventory
    except Unavailable as obstacle:
        return Inventory(str(obstacle))


def _run_group(request: RunGroup, status: Status, pipe: Connection) -> object:
    try:
        trial = Trial(request.group, _backend(request.group.backend), status, pipe.send)
        return Finished(trial.run(request.dry_run))
    except (Spoilt, UnknownCulprit) as ending:
        return ending
    except MemoryError:
        return GroupError("out of memory")
    except Exception as error:
        return GroupError(describe_error(error))


def main() -> None:
    _core.die_with_parent()
    pipe_descriptor, status_descriptor = map(int, sys.argv[1:])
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
            pipe.send(_take_inventory(request.backend))
            continue
        ending = _run_group(request, status, pipe)
        pipe.send(ending)
        if not isinstance(ending, Finished):
            return
        _backend(request.group.backend).release_memory()


if __name__ == "__main__":
    main()

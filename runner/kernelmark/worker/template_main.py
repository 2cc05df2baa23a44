"""A template process: python -m kernelmark.worker.template_main SOCKET [LIBRARY...]."""

import contextlib
import gc
import importlib
import os
import signal
import socket
import sys
import traceback
from multiprocessing.connection import Connection
from typing import NoReturn

from kernelmark import _core
from kernelmark.backends.cpu.backend import CpuBackend
from kernelmark.backends.cpu.thread_pools import blas_controller
from kernelmark.system import machine, streams
from kernelmark.worker import commands, file_versions, judge_server, kernel_server, serving  # noqa: F401


def _become_worker(connection: int, output: int) -> NoReturn:
    try:
        _core.die_with_parent()
        _core.allow_openmp_after_fork()
        os.set_inheritable(connection, False)
        # What kernels print must stay out of results on standard output.
        for stream in (1, 2):
            os.dup2(output, stream)
        os.close(output)
        serving.serve(Connection(connection))
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(1)


def _kill(pid: int) -> None:
    # By group for its children, and by itself in case a kernel has left the group.
    for kill in (os.killpg, os.kill):
        with contextlib.suppress(ProcessLookupError):
            kill(pid, signal.SIGKILL)


def _answer_requests(control: socket.socket, workers: set[int]) -> None:
    while True:
        request, descriptors, _, _ = socket.recv_fds(control, 256, 2)
        if not request:
            return
        if descriptors:
            if not (pid := os.fork()):
                control.close()
                _become_worker(*descriptors)
            workers.add(pid)
            os.setpgid(pid, pid)
            for descriptor in descriptors:
                os.close(descriptor)
            control.send(b"%d" % pid)
        elif request == b"ready?":
            control.send(b"ready")
        else:
            _kill(pid := int(request))
            _, status, usage = os.wait4(pid, 0)
            workers.remove(pid)
            cpu_seconds = usage.ru_utime + usage.ru_stime
            control.send(b"%d %f" % (os.waitstatus_to_exitcode(status), cpu_seconds))


def main() -> NoReturn:
    control = socket.socket(fileno=int(sys.argv[1]))
    # A kernel that prints must not fail because nobody is reading.
    streams.outlive_readers()
    for library in ("numpy.random", *sys.argv[2:]):
        # The worker that needs it will try again, and report the failure.
        with contextlib.suppress(Exception):
            importlib.import_module(library)
    del sys.argv[1:]
    # What each worker would otherwise look up again.
    blas_controller()
    CpuBackend.inventory_without_runtime()
    machine.max_threads()
    file_versions.system_folders()
    # What exists by now lives for good. Collections need not visit it, and so copy its pages.
    gc.freeze()
    workers: set[int] = set()
    try:
        _answer_requests(control, workers)
    finally:
        for pid in workers:
            _kill(pid)
        os._exit(0)


if __name__ == "__main__":
    main()

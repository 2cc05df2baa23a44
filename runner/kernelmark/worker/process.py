"""The supervisor's handle on one worker process."""

import contextlib
import os
import signal
import socket
import subprocess
import sys
from collections.abc import Mapping
from multiprocessing.connection import Connection

from kernelmark.backends import BACKENDS
from kernelmark.system import installed, machine
from kernelmark.worker.protocol import Status

# These would overrule the worker's own choice of threads and CPUs.
_DROPPED_VARIABLES = (
    "GOMP_CPU_AFFINITY",
    "KMP_AFFINITY",
    "OMP_DYNAMIC",
    "OMP_NUM_THREADS",
    "OMP_PLACES",
    "OMP_PROC_BIND",
    "OMP_THREAD_LIMIT",
)
_DEFAULT_VARIABLES = {
    # Idle pools spin long enough to bridge calls, but not into the next kernel's sample.
    "GOMP_SPINCOUNT": "10000",
    "KMP_BLOCKTIME": "1",
    "OPENBLAS_THREAD_TIMEOUT": "20",
    # Peers get the warm allocator of a long-running program: temporaries cost no page faults.
    "GLIBC_TUNABLES": (
        f"glibc.malloc.mmap_max=0:glibc.malloc.trim_threshold={2**62}:glibc.malloc.hugetlb=1"
    ),
    # torch.compile's pool of compiler processes would start up while kernels are timed.
    "TORCHINDUCTOR_COMPILE_THREADS": "1",
    "PYTHONUNBUFFERED": "1",
}


class WorkerDied(Exception):
    """The message says how."""


def _environment() -> dict[str, str]:
    inherited = {key: value for key, value in os.environ.items() if key not in _DROPPED_VARIABLES}
    return _DEFAULT_VARIABLES | inherited | {"PYTHONPATH": os.pathsep.join(sys.path)}


def variables_for(backend: str, device: int | None) -> dict[str, str]:
    """What a worker for this device needs beyond the usual environment."""
    variables = BACKENDS[backend].environment(device)
    if folder := installed.runtime_folder(backend):
        folders = filter(None, (folder, os.environ.get("LD_LIBRARY_PATH")))
        variables["LD_LIBRARY_PATH"] = os.pathsep.join(folders)
    return variables


class Worker:
    def __init__(self, variables: Mapping[str, str]) -> None:
        ours, theirs = socket.socketpair()
        shared = os.memfd_create("kernelmark-status")
        os.ftruncate(shared, Status.SIZE)
        self.status = Status(shared)
        descriptors = (theirs.fileno(), shared)
        arguments = (os.getpid(), *descriptors)
        # OMP_PROC_BIND narrows this thread to one CPU, and the worker would inherit that.
        affinity = os.sched_getaffinity(0)
        os.sched_setaffinity(0, machine.cpus())
        try:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "kernelmark.worker.main", *map(str, arguments)],
                stdin=subprocess.DEVNULL,
                stdout=2,  # What kernels print must stay out of results on standard output.
                pass_fds=descriptors,
                env={**_environment(), **variables},
                start_new_session=True,  # Out of Ctrl-C's reach, and killed with its children.
            )
        finally:
            os.sched_setaffinity(0, affinity)
            theirs.close()
            os.close(shared)
        self._pipe = Connection(ours.detach())

    def send(self, request: object) -> None:
        # If the worker is dead, `receive` says how it died.
        with contextlib.suppress(ConnectionError):
            self._pipe.send(request)

    def receive(self, seconds: float | None) -> object:
        """The next message, or None if none comes in time."""
        with contextlib.suppress(EOFError, ConnectionError):
            if self._pipe.poll(seconds):
                return self._pipe.recv()
            # A child of the kernel's may hold the pipe open after the worker has gone.
            if self._process.poll() is None:
                return None
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(timeout=5)
        self.kill()
        code = self._process.returncode
        if code >= 0:
            raise WorkerDied(f"the process exited with code {code}")
        hint = "; out of memory?" if -code == signal.SIGKILL else ""
        raise WorkerDied(f"{signal.strsignal(-code)} (signal {-code}){hint}")

    def kill(self) -> None:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()
        self._pipe.close()

"""Template processes, from which workers are forked in a few milliseconds.

A template has imported the libraries, but has run no user's code, started no OpenMP team and
touched no GPU. It outlives a run, so that the next run in this process need not import them again.
This module is light, so that a command can start a template before it imports NumPy itself.
"""

from __future__ import annotations

import contextlib
import os
import socket
import subprocess
import sys
import threading
from collections.abc import Mapping, Sequence
from pathlib import Path

from kernelmark.system import machine

# These would overrule a worker's own choice of threads and CPUs.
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
    # Kernels get the warm allocator of a long-running program: temporaries cost no page faults.
    "GLIBC_TUNABLES": (
        f"glibc.malloc.mmap_max=0:glibc.malloc.trim_threshold={2**62}:glibc.malloc.hugetlb=1"
    ),
    # torch.compile's pool of compiler processes would start up while kernels are timed.
    "TORCHINDUCTOR_COMPILE_THREADS": "1",
    "PYTHONUNBUFFERED": "1",
}
# No library reads these as it is imported, so a change to them needs no new template.
_IDLE_VARIABLES = ("KERNELMARK_CACHE", "OLDPWD", "PWD", "PYTEST_CURRENT_TEST")
_MOST_IDLE_TEMPLATES = 4


class TemplateDied(Exception):
    pass


def environment(variables: Mapping[str, str]) -> dict[str, str]:
    """A worker's: this process's, with `variables` on top."""
    inherited = {key: value for key, value in os.environ.items() if key not in _DROPPED_VARIABLES}
    search_path = os.pathsep.join(str(Path(folder).absolute()) for folder in sys.path)
    return {**_DEFAULT_VARIABLES, **inherited, "PYTHONPATH": search_path, **variables}


class Template:
    def __init__(self, variables: Mapping[str, str], libraries: Sequence[str]) -> None:
        self._socket, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        self._lock = threading.Lock()
        self.workers = 0
        command = ["-P", "-m", "kernelmark.worker.template_main", str(theirs.fileno()), *libraries]
        # This thread may be confined to one CPU, and the template would inherit that.
        with theirs, machine.running_on(machine.cpus()):
            self._process = subprocess.Popen(
                [sys.executable, *command],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,  # Each worker gets ours as it is at the time.
                pass_fds=[theirs.fileno()],
                env=variables,
                start_new_session=True,  # Out of Ctrl-C's reach, so that it can end the workers.
            )

    @property
    def is_open(self) -> bool:
        return self._socket.fileno() >= 0 and self._process.poll() is None

    def _ask(self, request: bytes, descriptors: Sequence[int] = ()) -> list[bytes]:
        with self._lock:
            answer = b""
            try:
                socket.send_fds(self._socket, [request], descriptors)
                answer = self._socket.recv(256)
            except OSError:
                pass
            finally:
                # After an interruption, the next request would get this one's answer.
                if not answer:
                    self.close()
        if not answer:
            raise TemplateDied("the process that starts workers has ended")
        return answer.split()

    def wait_until_ready(self) -> None:
        """If it has died instead, the first worker that is asked of it says so."""
        with contextlib.suppress(TemplateDied):
            self._ask(b"ready?")

    def fork(self, connection: socket.socket) -> int:
        """Starts a worker that serves the connection and prints to our standard error."""
        (pid,) = self._ask(b"fork", [connection.fileno(), 2])
        self.workers += 1
        return int(pid)

    def end(self, pid: int) -> tuple[int, float]:
        """Kills a worker with its children, and gives its exit code and its CPU seconds."""
        self.workers -= 1
        code, cpu_seconds = self._ask(b"%d" % pid)
        return int(code), float(cpu_seconds)

    def close(self) -> None:
        """The template then kills its workers and ends, as it does when this process dies."""
        self._socket.close()


_templates: dict[object, Template] = {}
_lock = threading.Lock()


def template_for(variables: Mapping[str, str], libraries: Sequence[str] = ()) -> Template:
    """Returns at once; the template may still be importing."""
    full = environment(variables)
    # The loader never looks again at a folder that it found missing, which a build may then make.
    found = tuple(Path(f).is_dir() for f in full.get("LD_LIBRARY_PATH", "").split(os.pathsep))
    telling = frozenset(item for item in full.items() if item[0] not in _IDLE_VARIABLES)
    key = (telling, found, *libraries)
    with _lock:
        template = _templates.pop(key, None)
        idle = [other for other in _templates if not _templates[other].workers]
        for other in idle[:-_MOST_IDLE_TEMPLATES]:
            _templates.pop(other).close()
        _templates[key] = template if template and template.is_open else Template(full, libraries)
        return _templates[key]


def _forget() -> None:
    while _templates:
        _templates.popitem()[1].close()


# A forked copy of this process must neither share our templates nor keep them alive.
os.register_at_fork(after_in_child=_forget)

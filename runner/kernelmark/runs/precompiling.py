"""The build stage for Python kernels, such as Triton's and those that use `load_inline`.

Workers load and call them side by side, on buffers of their own. Nothing is checked or timed. The
processes that do that later find the compilers' caches on disk filled.
"""

from __future__ import annotations

import time
from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from kernelmark.model.case import Case, Group
from kernelmark.model.checkout import Checkout
from kernelmark.model.errors import BuildFailed, CaseFailed, Unavailable
from kernelmark.model.kernel import UserFunction
from kernelmark.system import machine
from kernelmark.worker import jit
from kernelmark.worker.group_workers import home_of
from kernelmark.worker.kernel_server import KernelServer
from kernelmark.worker.pool import Pool
from kernelmark.worker.process import Worker, close_all

# nvcc takes about this much for a file that includes torch's headers.
_BYTES_PER_BUILD = 3 << 30
_TIMEOUTS_PER_EXTENSION = 5  # It also takes a minute or two.
_POLL_SECONDS = 0.005

Key = tuple[str, Checkout | None]  # A case's name, and the commit that it is of.


@dataclass
class _Job:
    group: Group
    case: Case
    worker: Worker[KernelServer]
    deadline: float

    def can_pass_worker_to(self, group: Group, case: Case) -> bool:
        """The variants of one entry share a process."""
        is_variant = group is self.group and case.kernel.name == self.case.kernel.name
        return is_variant and case.threads == self.case.threads and self.worker.is_alive


def _start(group: Group, case: Case, pool: Pool, worker: Worker[KernelServer] | None) -> _Job:
    code, settings = case.kernel.code, group.settings
    assert isinstance(code, UserFunction)
    if not worker:
        home, device = home_of(case, group.op.signature), pool.index(group.backend, group.device)
        worker = pool.new_worker(group.backend, device, home.libraries, home.isolation)
    worker.begin(KernelServer.precompile, code, group.op, case.threads, settings.seed)
    seconds = settings.timeout * (_TIMEOUTS_PER_EXTENSION if jit.builds_extension(code) else 1)
    return _Job(group, case, worker, time.monotonic() + seconds)


def precompile(
    groups: Iterable[Group], pool: Pool, on_progress: Callable[[float], None]
) -> dict[Key, BuildFailed]:
    """Gives the error of each case that does not build and need not be tried again.

    Any other fault will show again when the case is checked, or came of the crowding.
    """
    most = max(1, min(machine.max_threads(), machine.available_memory() // _BYTES_PER_BUILD))
    cases = [
        (group, case, jit.builds_extension(code))
        for group in groups
        for case in group.cases
        if isinstance(code := case.kernel.code, UserFunction)
        and (jit.builds_extension(code) or jit.compiles_when_called(code))
    ]
    # With no other beside it, only an extension gains, by the longer timeout.
    waiting = deque((g, c) for g, c, is_slow in cases if is_slow or min(len(cases), most) > 1)
    total, running, errors = len(waiting), list[_Job](), dict[Key, BuildFailed]()
    try:
        while waiting or running:
            while waiting and len(running) < most:
                running.append(_start(*waiting.popleft(), pool, None))
            time.sleep(_POLL_SECONDS)
            now = time.monotonic()
            for job in [j for j in running if j.worker.has_answered or now > j.deadline]:
                try:
                    job.worker.result(timeout=0)
                except BuildFailed as error:
                    errors[job.case.name, job.case.kernel.checkout] = error
                except (CaseFailed, Unavailable):
                    pass
                running.remove(job)
                if waiting and job.can_pass_worker_to(*waiting[0]):
                    running.append(_start(*waiting.popleft(), pool, job.worker))
                else:
                    job.worker.close()
            on_progress(1 - (len(waiting) + len(running)) / total)
    finally:
        close_all([job.worker for job in running])
    return errors

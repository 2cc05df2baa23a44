"""A pool that lasts from one run to the next, for a loop that calls us from Python.

What lasts runs no user's kernel: the built-in kernels' workers, and the last operation's judge with
its reference loaded. On a GPU, each has a context that takes most of a second to make.
"""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

from kernelmark.worker import file_versions, templates
from kernelmark.worker.pool import Pool
from kernelmark.worker.process import close_all


class _WarmPool(Pool):
    def __init__(self) -> None:
        super().__init__()
        self._surroundings = _surroundings()

    def is_current(self) -> bool:
        return self._surroundings == _surroundings()

    def prepare_next_run(self) -> None:
        """Ends all that has read a file which has since changed. Forgets the files' versions."""
        kept = set(self._built_in.values())
        owners = {}
        for (*_, owner), judge in self._judges.items():
            files = self.shared.loaded.get(owner, {})
            if judge.is_alive and all(file_versions.digest(p) == old for p, old in files.items()):
                owners[owner] = files
                kept.add(judge)  # type: ignore[arg-type]
        close_all(list(self.shared.live - kept))
        self.shared.start_again(owners)

    def close(self) -> None:
        self.__exit__()


def _surroundings() -> object:
    return templates.environment({}), Path.cwd()


_idle: list[_WarmPool] = []
# A forked copy of this process must not use its workers.
os.register_at_fork(after_in_child=_idle.clear)


def close_idle() -> None:
    with contextlib.suppress(IndexError):
        while True:
            _idle.pop().close()


@contextlib.contextmanager
def warm_pool(is_kept: bool) -> Iterator[Pool]:
    """The last run's if it can serve. Runs on several threads each get their own."""
    try:
        pool = _idle.pop()
    except IndexError:
        pool = _WarmPool()
    if not pool.is_current():
        pool.close()
        pool = _WarmPool()
    with contextlib.ExitStack() as stack:
        stack.callback(pool.close)
        pool.prepare_next_run()
        yield pool
        if is_kept:
            stack.pop_all()
            _idle.append(pool)

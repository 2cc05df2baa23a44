"""A kernel in a worker, as a contender."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Callable
from typing import TypeVar

from kernelmark.backends import interop
from kernelmark.backends.arithmetic import ArithmeticKernel, LibraryProduct
from kernelmark.backends.timer import Sample
from kernelmark.measure.contender import Contender
from kernelmark.model.errors import CaseFailed, Unavailable
from kernelmark.model.kernel import Native, Peer, UserFunction
from kernelmark.report.explanation import Explanation
from kernelmark.worker.group_workers import EXPLAINING, GroupWorkers, Home
from kernelmark.worker.kernel_server import Called, KernelServer
from kernelmark.worker.loading import Loadable
from kernelmark.worker.pool import SET_UP_SECONDS
from kernelmark.worker.process import Worker

Result = TypeVar("Result")

_keys = itertools.count()


class KernelContender(Contender):
    def __init__(
        self,
        workers: GroupWorkers,
        home: Home,
        code: Loadable | None,
        threads: int,
        warmup: float = 0.0,
    ) -> None:
        super().__init__(home, warmup)
        self.home, self.threads = home, threads
        self.generation = 0
        self._in_place: str | None = None
        # Whether the data is checked for damage after each of its turns.
        self.is_watched = False
        self.after_turn: Callable[[], None] = lambda: None  # It may raise CaseFailed.
        self._workers, self._code, self._key = workers, code, next(_keys)
        self._timeout = workers.group.settings.timeout
        self.timeout = self._timeout  # For its calls, as against loading it.
        self._loaded_in: set[Worker[KernelServer]] = set()

    def _load(self, worker: Worker[KernelServer]) -> None:
        assert self._code
        if isinstance(self._code, Peer | UserFunction):
            worker.call(SET_UP_SECONDS, KernelServer.import_library, self._code.arrays)
        worker.call(
            self._timeout, KernelServer.load, self._key, self._code, self.threads, self._in_place
        )

    def overwrite(self, name: str | None) -> None:
        """From now on, the kernel gets a fresh copy of that input for each call."""
        self._in_place = name
        self._loaded_in.clear()

    def unload(self) -> None:
        """Frees what it holds, such as its results, in a process that others go on using."""
        for worker in self._loaded_in:
            with contextlib.suppress(CaseFailed):
                worker.call(SET_UP_SECONDS, KernelServer.unload, self._key)
        self._loaded_in.clear()

    def worker(self) -> Worker[KernelServer]:
        """With the kernel loaded, which is done again if a neighbour has crashed the process."""
        if (worker := self._workers.worker(self.home, self.generation)) not in self._loaded_in:
            self._load(worker)
            self._loaded_in.add(worker)
        return worker

    def _ask(self, method: Callable[..., Result], *arguments: object) -> Result:
        try:
            return self.worker().call(self.timeout, method, self._key, *arguments)
        except CaseFailed:
            self._workers.clean_up_after_failure()
            raise

    def call(self, poison: int | None) -> Called:
        """One call for the judge to look at; or without `poison`, a plain one to be timed."""
        return self._ask(KernelServer.call, poison)

    def call_repeatedly(self, poison: int, seconds: float) -> Called:
        return self._ask(KernelServer.call_repeatedly, poison, seconds)

    def call_on_new_data(self, poison: int) -> tuple[float, Called]:
        return self._ask(KernelServer.call_on_new_data, poison, self._workers.spares)

    def math_libraries(self) -> dict[str, list[str]]:
        return self.worker().call(SET_UP_SECONDS, KernelServer.math_libraries)

    def explain(self) -> Explanation:
        """In a process of its own, so that nothing that it takes can change a time or a verdict."""
        self.generation = EXPLAINING
        try:
            return self._ask(KernelServer.explain, self._workers.group.settings.min_time.seconds)
        except (CaseFailed, Unavailable) as error:
            return Explanation(notes=[f"it could not be explained: {error}"])
        finally:
            self.generation = 0
            self._workers.end_generation(EXPLAINING)

    def run(self, calls: int) -> Sample:
        workers = self._workers
        sample, workers.next_slot = self._ask(
            KernelServer.take_turn, calls, workers.next_slot, self.is_watched
        )
        self.after_turn()
        return sample


class LimitContender(KernelContender):
    """A kernel that only moves the group's bytes, or only computes."""

    def __init__(
        self, workers: GroupWorkers, code: Native | ArithmeticKernel, threads: int
    ) -> None:
        home = Home()
        if isinstance(code, LibraryProduct):
            home = Home(code, libraries=(interop.ARRAY_KINDS[code.arrays].module,))
        super().__init__(workers, home, None, threads)
        self._variant = code
        self.timeout = self._timeout = max(self._timeout, SET_UP_SECONDS)

    def _load(self, worker: Worker[KernelServer]) -> None:
        key, variant, threads = self._key, self._variant, self.threads
        if isinstance(variant, Native):
            worker.call(self._timeout, KernelServer.load_limit, key, variant, threads)
        else:
            worker.call(self._timeout, KernelServer.load_arithmetic, key, variant, threads)

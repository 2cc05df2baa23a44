"""The processes of one group: its judge, which owns the data, and those that its kernels run in."""

from __future__ import annotations

import contextlib
import hashlib
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

from kernelmark.backends.arithmetic import Loop
from kernelmark.backends.base import Inventory
from kernelmark.backends.registry import BACKENDS
from kernelmark.model.case import Case, Group
from kernelmark.model.errors import NOT_CHECKED, CaseFailed, Mismatch, Unavailable
from kernelmark.model.kernel import Kernel
from kernelmark.model.signature import Signature
from kernelmark.system import installed
from kernelmark.verify.judge import Accuracy
from kernelmark.worker.judge_server import JudgeServer, OtherDataset
from kernelmark.worker.kernel_server import Isolation, KernelServer
from kernelmark.worker.pool import SET_UP_SECONDS, Pool, libraries_for
from kernelmark.worker.process import Worker, close_all

Result = TypeVar("Result")

# The timeout is a kernel's. A built-in reference is ours, and gets what a very large case needs.
_BUILT_IN_REFERENCE_SECONDS = 3600.0
# The generation in which calls are looked into, and not timed.
EXPLAINING = -1


class ReferenceFailed(Exception):
    """No kernel of the group can be checked, through no fault of theirs."""


def how_it_failed(failure: CaseFailed) -> str:
    """Of a judge, to follow the words "the reference"."""
    if failure.status == "error":
        return "failed:\n" * (not failure.message.startswith("ran out")) + failure.message
    return {"timeout": "gave ", "crashed": "crashed: "}[failure.status] + failure.message


@dataclass(frozen=True)
class Home:
    """Kernels with equal homes share a process. The default is that of the built-in ones."""

    key: Hashable = None
    isolation: Isolation | None = field(default=None, compare=False)
    libraries: tuple[str, ...] = field(default=(), compare=False)


def home_of(case: Case, signature: Signature) -> Home:
    """The variants of one entry share a process, as the built-in kernels do."""
    kernel, code = case.kernel, case.kernel.code
    libraries = libraries_for(code, signature)
    if not kernel.is_users:
        return Home(libraries=libraries)
    # These caches go by a name that the user chooses, which two kernels may share.
    place = kernel.place
    own = installed.cache_folder() / "jit" / hashlib.sha256(repr(place).encode()).hexdigest()[:16]
    variables = {"TORCH_EXTENSIONS_DIR": str(own / "torch"), "NUMBA_CACHE_DIR": str(own / "numba")}
    isolation = Isolation(case.threads, variables, kernel.checkout, place)
    return Home((kernel.name, case.threads, kernel.checkout), isolation, libraries)


def has_room_for_spares(group: Group, inventory: Inventory) -> bool:
    """For two more copies of the inputs, beside the ten or so that a reference function takes."""
    size = sum(tensor.nbytes for tensor in group.op.signature.inputs.values() if tensor)
    return not group.op.definition or 12 * size <= inventory.memory_bytes


class GroupWorkers:
    """A *generation* is one set of fresh processes for the kernels. The first is kept."""

    def __init__(self, pool: Pool, group: Group) -> None:
        self.pool, self.group = pool, group
        self.backend = BACKENDS[group.backend]
        self.inventory = pool.inventory(group.backend, group.device)
        self.ring = self.backend.ring(group, self.inventory)
        self.next_slot = 0
        self._device = pool.index(group.backend, group.device)
        self._judge: Worker[JudgeServer] | None = None
        self._workers: dict[tuple[Home, int], Worker[KernelServer]] = {}
        # Those that have seen the buffers' present content.
        self._up_to_date: set[Worker[KernelServer]] = set()

    def __enter__(self) -> GroupWorkers:
        return self

    def __exit__(self, kind: type[BaseException] | None, *exception: object) -> None:
        # After an interruption the lasting ones may be in mid-call, and the pool will end them.
        is_orderly = kind is None or issubclass(kind, ReferenceFailed | Unavailable)
        lasting = self._workers.pop((Home(), 0), None)
        close_all(list(self._workers.values()))
        # In this order, since a GPU's memory must not be freed while another process has it open.
        for worker, method in ((lasting, KernelServer.detach), (self._judge, JudgeServer.release)):
            if worker and worker.is_alive and is_orderly:
                try:
                    worker.call(SET_UP_SECONDS, method)  # type: ignore[arg-type]
                except CaseFailed:
                    worker.close()

    def _ask_judge(self, method: Callable[..., Result], *arguments: Any) -> Result:
        group, symbol = self.group, self.group.op.users_code
        timeout = group.settings.timeout if symbol else _BUILT_IN_REFERENCE_SECONDS
        if method is JudgeServer.allocate:
            timeout = max(timeout, SET_UP_SECONDS)
        try:
            self._judge = self._judge or self.pool.judge(group.backend, self._device, symbol)
            return self._judge.call(timeout, method, *arguments)
        except CaseFailed as failure:
            raise ReferenceFailed(
                f"{NOT_CHECKED} the reference for {group.op.name} {how_it_failed(failure)}"
            ) from None

    def allocate(self) -> None:
        group = self.group
        self._handles = self._ask_judge(
            JudgeServer.allocate, group.op, self.ring, group.settings.seed
        )

    def fill(self, dataset: str | None = None, is_changed: bool = False) -> None:
        self._fingerprint = self._ask_judge(JudgeServer.fill, dataset, is_changed)
        self._up_to_date.clear()

    def other_datasets(self, kernels: Sequence[Kernel]) -> list[OtherDataset]:
        return self._ask_judge(JudgeServer.other_datasets, kernels)

    def passes_set_tolerance(self) -> bool:
        """Of the call just made."""
        return self._ask_judge(JudgeServer.passes_set_tolerance)

    def warnings(self) -> list[str]:
        return self._ask_judge(JudgeServer.warnings) if self.group.op.definition else []

    def draw_new_data(self, number: int) -> None:
        self.spares = self._ask_judge(JudgeServer.draw_new_data, number)

    def repair(self) -> str | None:
        """Says what damage the data had, if any."""
        if damage := self._ask_judge(JudgeServer.repair):
            self._up_to_date.clear()
        return damage

    def clean_up_after_failure(self) -> None:
        """A kernel that failed may have damaged the data first."""
        self.show_data()
        self.repair()

    def show_data(self) -> None:
        """Lets the judge see a device whose memory it only mirrors."""
        if self.backend.is_judged_on_host and self.group.backend != "cpu":
            for worker in filter(lambda worker: worker.is_alive, self._up_to_date):
                with contextlib.suppress(CaseFailed):
                    worker.call(SET_UP_SECONDS, KernelServer.show_data)

    def judge(
        self, rounding: str, poison: int, snapshot: list[bytes], is_new: bool = False
    ) -> Accuracy:
        """The call just made, which is also blamed for any damage. Raises Mismatch."""
        if damage := self.repair():
            raise Mismatch(damage)
        return self.judge_outputs(rounding, poison, snapshot, is_new)

    def judge_outputs(
        self, rounding: str, poison: int, snapshot: list[bytes], is_new: bool = False
    ) -> Accuracy:
        verdict = self._ask_judge(JudgeServer.judge, rounding, poison, snapshot, is_new)
        if isinstance(verdict, Mismatch):
            raise verdict
        return verdict

    def start(self, homes: Iterable[Home], generation: int) -> dict[Home, Exception]:
        """Starts the missing processes side by side. Gives the error of each that fails."""
        started, errors = {}, dict[Home, Exception]()
        for home in dict.fromkeys(homes):
            if (worker := self._workers.get((home, generation))) and worker.is_alive:
                continue
            try:
                worker = started[home] = self._new_worker(home, generation)
                # The definition may hold the caller's own arrays, which no kernel needs.
                op = replace(self.group.op, definition=None)
                worker.begin(KernelServer.attach, op, self.ring, self._handles)
            except CaseFailed as error:
                errors[home] = error
        for home, worker in started.items():
            try:
                worker.result(SET_UP_SECONDS)
                self._workers[home, generation] = worker
            except (CaseFailed, Unavailable) as error:
                errors[home] = error
                worker.close()
        return errors

    def _new_worker(self, home: Home, generation: int) -> Worker[KernelServer]:
        if (home, generation) == (Home(), 0):
            return self.pool.built_in_worker(self.group.backend, self._device)
        counts_allocations = generation == EXPLAINING and self.group.backend == "cpu"
        return self.pool.new_worker(
            self.group.backend, self._device, home.libraries, home.isolation, counts_allocations
        )

    def worker(self, home: Home, generation: int) -> Worker[KernelServer]:
        """Ready for use, and started anew if a kernel has crashed it."""
        worker = self._workers.get((home, generation))
        if not (worker and worker.is_alive) and (error := self.start([home], generation).get(home)):
            raise error
        if (worker := self._workers[home, generation]) not in self._up_to_date:
            worker.call(SET_UP_SECONDS, KernelServer.use_new_data, self._fingerprint)
            self._up_to_date.add(worker)
        return worker

    def end_generation(self, generation: int) -> None:
        keys = [key for key in self._workers if key[1] == generation]
        ended = [self._workers.pop(key) for key in keys]
        self._up_to_date.difference_update(ended)
        close_all(ended)

    def arithmetic_loops(self) -> list[Loop]:
        with contextlib.suppress(CaseFailed, Unavailable):
            return self.worker(Home(), 0).call(SET_UP_SECONDS, KernelServer.arithmetic_loops)
        return []

    def hazards(self) -> list[str]:
        if self.group.backend != "cpu":
            with contextlib.suppress(CaseFailed, Unavailable):
                return self.worker(Home(), 0).call(SET_UP_SECONDS, KernelServer.hazards)
        return []

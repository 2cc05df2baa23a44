"""The two limits of each of a group's kernels: moving its bytes, and doing its arithmetic."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from kernelmark.backends import interop
from kernelmark.backends.arithmetic import ArithmeticKernel, LibraryProduct
from kernelmark.measure.contender import Contender
from kernelmark.measure.kernel_contender import LimitContender
from kernelmark.measure.limits import Limit
from kernelmark.measure.sampler import Sampler
from kernelmark.model.arithmetic import arithmetic_format
from kernelmark.model.kernel import Native
from kernelmark.stats.intervals import Estimate
from kernelmark.system import machine
from kernelmark.worker.group_workers import GroupWorkers

# Below this, one thread may beat a team, and is then the limit for the team too.
_SMALL_BYTES = 16 << 20
# Below this, one thread has finished before a team has met.
_TINY_BYTES = 16 << 10
# A limit that allows this many times the other's speed cannot be the one that binds.
_FAR_APART = 2.0


class Peak(NamedTuple):
    """What set a kernel's arithmetic limit, or else why it has none."""

    kernel: ArithmeticKernel | None = None
    reason: str = ""


class Fractions(NamedTuple):
    """A kernel's speed over that of each limit."""

    memory: Estimate | None = None
    compute: Estimate | None = None
    peak: Peak = Peak()

    def times(self, factor: float) -> Fractions:
        memory, compute = (f and f.times(factor) for f in (self.memory, self.compute))
        return Fractions(memory, compute, self.peak)


def _team(threads: int) -> int:
    return min(threads, len(machine.cpus()))


def _memory_variants(workers: GroupWorkers, threads: int) -> list[Contender]:
    signature = workers.group.op.signature
    if not (moved := signature.bytes_moved):
        return []
    teams = {1 if moved < _TINY_BYTES else _team(threads)} | (
        {1} if moved < _SMALL_BYTES else set()
    )
    kind = "read" if not signature.bytes_written else "copy" if signature.bytes_read else "write"
    return [
        LimitContender(workers, Native(op, variant), team)
        for (op, variant), address in workers.inventory.natives.items()
        if op == f"{kind}_limit" and isinstance(address, int)
        for team in teams
    ]


def _arithmetic_kernels(workers: GroupWorkers, format: str) -> list[ArithmeticKernel]:
    loops = [loop for loop in workers.arithmetic_loops() if loop.format == format]
    if loops and all(loop.address for loop in loops):
        return list(loops)
    products = (LibraryProduct(format, arrays) for arrays in workers.backend.product_libraries)
    usable = [p for p in products if p.is_supported and not interop.missing_library(p.arrays)]
    # The loops alone would give too low a limit, but may yet beat the library.
    return [*(loop for loop in loops if loop.address), usable[0]] if usable else []


class _ArithmeticLimit(Limit):
    """For one thread count and one number format."""

    def __init__(
        self, workers: GroupWorkers, threads: int, format: str | None, sampler: Sampler
    ) -> None:
        flops, team, self._format = workers.group.op.signature.flops or 0, _team(threads), format
        self._kernels: dict[Contender, ArithmeticKernel] = {
            LimitContender(workers, kernel, team): kernel
            for kernel in (_arithmetic_kernels(workers, format) if format else ())
        }
        calls = {c: flops / kernel.total_flops(team) for c, kernel in self._kernels.items()}
        super().__init__(list(self._kernels), sampler, calls, kept=1)

    @property
    def peak(self) -> Peak:
        if self.kernels and not self.kernels[0].error:
            return Peak(self._kernels[self.kernels[0]])
        for contender, kernel in self._kernels.items():
            if contender.error:
                cause = str(contender.error).strip().rpartition("\n")[2]
                return Peak(reason=f"the {kernel.format} limit ({kernel.name}) failed: {cause}")
        if not self._format:
            return Peak(reason="no arithmetic limit is measured for its arrays' types")
        return Peak(
            reason=f"this device has no {self._format} limit kernel, and no library has one"
        )


class GroupLimits:
    """Kernels with the same thread count and number format share their limit kernels."""

    def __init__(self, workers: GroupWorkers, sampler: Sampler) -> None:
        self._workers, self._sampler = workers, sampler
        self._memory: dict[int, Limit] = {}
        self._arithmetic: dict[tuple[int, str | None], _ArithmeticLimit] = {}
        self._of: dict[Contender, tuple[Limit, _ArithmeticLimit | None]] = {}

    def add(self, contender: Contender, threads: int, rounding: str) -> None:
        """Finds its limit kernels, which from now on take turns with it."""
        workers, sampler, signature = self._workers, self._sampler, self._workers.group.op.signature
        if threads not in self._memory:
            self._memory[threads] = Limit(_memory_variants(workers, threads), sampler)
        memory, arithmetic = self._memory[threads], None
        contender.limit_kernels = memory.kernels
        if signature.flops:
            key = threads, arithmetic_format(signature, rounding)
            if key not in self._arithmetic:
                self._arithmetic[key] = _ArithmeticLimit(workers, *key, sampler)
            arithmetic = self._arithmetic[key]
            # One memory kernel always stays, since impossible times are told by it.
            if arithmetic.kernels and arithmetic.seconds > _FAR_APART * memory.seconds:
                contender.limit_kernels = [*memory.kernels[:1], *arithmetic.kernels]
            elif _FAR_APART * arithmetic.seconds > memory.seconds:
                contender.limit_kernels = [*memory.kernels, *arithmetic.kernels]
        self._of[contender] = memory, arithmetic

    def fractions(self, contenders: Sequence[Contender]) -> list[Fractions]:
        """Of contenders that have just been sampled."""
        found: dict[tuple[Contender, Limit | None], Estimate | None] = {}
        for limit in (*self._memory.values(), *self._arithmetic.values()):
            held = [contender for contender in contenders if limit in self._of[contender]]
            found |= {(c, limit): f for c, f in zip(held, limit.fractions(held), strict=True)}
        results = []
        for contender in contenders:
            memory, arithmetic = self._of[contender]
            peak, compute = arithmetic.peak if arithmetic else Peak(), None
            if arithmetic and peak.kernel:
                # If it took no turns, it is far from binding, and the search's time will do.
                time, low, high = contender.series.median()
                rough = Estimate(1 / time, 1 / high, 1 / low).times(arithmetic.seconds)
                compute = found[contender, arithmetic] or rough
            results.append(Fractions(found[contender, memory], compute, peak))
        return results

"""Checking one call of a kernel against the reference."""

from collections.abc import Callable

from kernelmark.backends.base import Backend
from kernelmark.backends.buffers import Dataset
from kernelmark.ops.contract import Accuracy, Mismatch, Operation

# The first is NaN in every float format. An element left unwritten cannot be right under both.
POISON_BEFORE, POISON_AFTER = 0xFF, 0x7B


class Verifier:
    """Fills the dataset for `op`, and judges what kernels make of it."""

    def __init__(self, op: Operation, dataset: Dataset, backend: Backend, seed: int) -> None:
        self._op, self._dataset, self._backend, self._seed = op, dataset, backend, seed
        self.refill()
        self._judge = op.reference(dataset.arrays(dataset.inputs), backend.compute(seed))
        # Right kernels often agree bit for bit, with each other and with their earlier selves.
        self._accepted: dict[object, Accuracy] = {}

    def refill(self) -> None:
        self._backend.rest()
        self._dataset.fill(self._op, self._seed)

    def check(self, call: Callable[[], object], rounding: str, poison: int) -> Accuracy:
        """Raises Mismatch. Whatever happens, the next kernel gets clean data."""
        dataset = self._dataset
        dataset.poison(poison)
        try:
            call()
        finally:
            if damage := self._backend.is_healthy() and self.damage():
                self.refill()
        if damage:
            raise Mismatch(damage)
        key = (dataset.fingerprint_outputs(), rounding)
        if key not in self._accepted:
            self._accepted[key] = self._accept(rounding, poison)
        return self._accepted[key]

    def damage(self) -> str | None:
        self._backend.rest()
        return self._dataset.damage()

    def _accept(self, rounding: str, poison: int) -> Accuracy:
        try:
            return self._judge(self._dataset.arrays(self._dataset.outputs), rounding)
        except Mismatch as mismatch:
            if self._dataset.is_still_poisoned(poison):
                raise Mismatch(f"never wrote its output; {mismatch}") from None
            raise

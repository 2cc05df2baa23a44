"""One dataset in a group's buffers, and the verdict on what kernels make of it."""

from collections.abc import Mapping

import numpy as np

from kernelmark.backends import snapshots
from kernelmark.backends.buffers import Buffer, Buffers
from kernelmark.model.errors import Mismatch
from kernelmark.model.formats import Array
from kernelmark.ops.compute import Compute
from kernelmark.ops.contract import Operation
from kernelmark.ops.reference import ReferenceOperation
from kernelmark.verify import guards
from kernelmark.verify.judge import Accuracy, Judge

# The first is NaN in every float format. An element left unwritten cannot be right under both.
POISON_BEFORE, POISON_AFTER = 0xFF, 0x7B


class Verifier:
    def __init__(
        self,
        op: Operation,
        buffers: Buffers,
        compute: Compute,
        spare: Buffers | None = None,
        is_changed: bool = False,
    ) -> None:
        """Writes the data of `op` to the buffers' inputs, or else to the spare ones.

        With `is_changed`, a few of its elements differ from what they were the last time.
        """
        self._op, self._buffers, self._source = op, buffers, spare or buffers
        # CuPy lacks most of ml_dtypes' types, so their arrays are made and judged as host copies.
        tensors = buffers.signature.arrays.values()
        self._is_copied = not all(buffers.memory.has_dtype(t.dtype_name) for t in tensors)
        self._device, self._is_changed = compute.xp, is_changed
        self._compute = Compute(seed=compute.seed) if self._is_copied else compute
        self._inputs = self._arrays(self._source.inputs, buffers.signature.inputs)
        self._judge: Judge | None = None
        self.fill()
        # Right kernels often agree bit for bit, with each other and with their earlier selves.
        self._accepted: dict[object, Accuracy] = {}

    def prepare(self) -> Judge:
        """Starts on the reference, so that one that fails does so before any kernel is called."""
        with np.errstate(all="ignore"):
            self._judge = self._judge or Judge(self._op, self._inputs, self._compute)
        return self._judge

    def forget(self) -> None:
        """Frees the reference, which is worked out again if it is needed."""
        self._judge = None
        self._op.forget()

    def passes_set_tolerance(self) -> bool:
        """Of the outputs of the call just made."""
        assert isinstance(self._op, ReferenceOperation)
        outputs = self._arrays(self._buffers.outputs, self._buffers.signature.outputs)
        with np.errstate(all="ignore"):
            return self._op.passes_set_tolerance(self._inputs, outputs, self._compute)

    def _arrays(self, buffers: Mapping[str, Buffer], names: Mapping[str, object]) -> list[Array]:
        def array(buffer: Buffer) -> Array:
            own = buffer.array(len(buffer.slots) - 1)
            return own.get().view(buffer.tensor.dtype) if self._is_copied else own

        return [array(buffers[name]) if name in buffers else None for name in names]

    def fill(self) -> None:
        """Writes the data, or writes it again after a kernel has damaged it."""
        buffers = self._source
        guards.set_guards(buffers)
        self._judge = None
        with np.errstate(all="ignore"):
            self._op.fill(self._inputs, self._compute)
            if self._is_changed:
                self._op.change_a_few(self._inputs, self._compute)
        for name, array in zip(buffers.signature.inputs, self._inputs, strict=True):
            if buffer := buffers.inputs.get(name):
                if self._is_copied:
                    own = buffer.array(buffers.checked_slot)
                    own[...] = self._device.asarray(array.view(own.dtype))
                if buffers.ring.slots > 1:
                    buffer.contents[:-1] = buffer.contents[-1].copy()
        self.inputs_fingerprint = guards.fingerprint_inputs(buffers)

    def find_damage(self) -> str | None:
        return guards.find_damage(self._buffers, self.inputs_fingerprint)

    def judge(self, rounding: str, poison: int, snapshot: list[bytes]) -> Accuracy:
        """The outputs of the call just made, which held `poison` before it. Raises Mismatch."""
        buffers = self._buffers
        if buffers.snapshot_outputs() != snapshot:
            raise Mismatch(snapshots.WROTE_LATE)
        key = (buffers.fingerprint_outputs(), rounding)
        if key not in self._accepted:
            outputs = self._arrays(buffers.outputs, buffers.signature.outputs)
            try:
                self._accepted[key] = self.prepare()(outputs, rounding)
            except Mismatch as mismatch:
                if all((b.contents[-1] == poison).all() for b in buffers.outputs.values()):
                    raise Mismatch(
                        f"never wrote its output, or only added to it; {mismatch}"
                    ) from None
                raise
        return self._accepted[key]

"""A group's buffers: a ring of guarded copies of each input and output."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from kernelmark.backends.base import Backend, Inventory
from kernelmark.model.case import Group
from kernelmark.model.formats import Array, Tensor
from kernelmark.ops.contract import Operation

COLD_CACHE_MULTIPLE = 4
_GUARD_BYTES = 64 << 10
_LINE_BYTES = 64
# NaN in every float format, so that reading past an input spoils the result.
_INPUT_GUARD = 0xFF
# Unlike the inputs' guard, or a kernel that copies one guard to the other would go unseen.
_OUTPUT_GUARD = 0xA5


def _round_up(size: int, unit: int) -> int:
    return -(-size // unit) * unit


@dataclass(frozen=True)
class Ring:
    """The layout of a dataset, known before anything is allocated."""

    cache: str
    slots: int
    # The slots that it takes to outlast the cache; more than `slots` where the back end has a cap.
    slots_to_evict: int
    alignment: int

    @classmethod
    def of(cls, group: Group, backend: type[Backend], inventory: Inventory) -> Ring:
        cache = group.settings.cache or inventory.default_cache or backend.default_cache
        # In place, kernels never touch the first input, which keeps the fresh values.
        tensors = _tensors(group.op)[group.op.in_place :]
        touched = sum(_round_up(tensor.nbytes, _LINE_BYTES) for tensor in tensors)
        if cache == "hot" or not touched:
            # In place, each call of a timed run needs a fresh copy of its own.
            slots = max(1, backend.hot_bytes // touched) if group.op.in_place else 1
            return cls(cache, min(slots, backend.most_slots), 0, backend.alignment)
        needed = -(-COLD_CACHE_MULTIPLE * inventory.cache_bytes // touched)
        return cls(cache, min(needed, backend.most_slots), needed, backend.alignment)

    def stride(self, tensor: Tensor) -> int:
        gap = max(_LINE_BYTES, min(tensor.nbytes // 16, 4096))
        return _round_up(tensor.nbytes + gap, self.alignment)

    def arena_bytes(self, tensor: Tensor) -> int:
        return self.slots * self.stride(tensor) + 2 * _GUARD_BYTES

    def total_bytes(self, op: Operation) -> int:
        return sum(map(self.arena_bytes, _tensors(op)))


def _tensors(op: Operation) -> list[Tensor]:
    return [tensor for tensor in (*op.inputs(), *op.outputs()) if tensor]


class Buffer:
    def __init__(self, tensor: Tensor, ring: Ring, backend: Backend) -> None:
        self.tensor = tensor
        self.stride = ring.stride(tensor)
        self.arena, start = backend.allocate(ring.arena_bytes(tensor))
        self.address = start + _GUARD_BYTES
        self.slots = self.arena[_GUARD_BYTES:-_GUARD_BYTES].reshape(ring.slots, self.stride)
        self.contents = self.slots[:, : tensor.nbytes]

    def array(self, slot: int) -> Array:
        start = _GUARD_BYTES + slot * self.stride
        data = self.arena[start : start + self.tensor.nbytes]
        return data.view(self.tensor.dtype).reshape(self.tensor.shape)

    def guards(self) -> dict[str, Sequence[Array]]:
        after = (self.slots[:, self.tensor.nbytes :], self.arena[-_GUARD_BYTES:])
        return {"past the end": after, "before the start": (self.arena[:_GUARD_BYTES],)}

    def set_guards(self, byte: int) -> None:
        for parts in self.guards().values():
            for guard in parts:
                guard[...] = byte


class Dataset:
    def __init__(self, op: Operation, ring: Ring, backend: Backend) -> None:
        self.op, self.ring, self._backend = op, ring, backend
        self.inputs, self.outputs = (
            [Buffer(tensor, ring, backend) if tensor else None for tensor in tensors]
            for tensors in (op.inputs(), op.outputs())
        )
        self._inputs = [buffer for buffer in self.inputs if buffer]
        self._outputs = [buffer for buffer in self.outputs if buffer]
        self.kernel_inputs = [self.outputs[0], *self.inputs[1:]] if op.in_place else self.inputs
        # The last slot has the long guard behind it, where most stray writes land.
        self.checked_slot = ring.slots - 1
        # Shared by all kernels, so that each finds its buffers as long unused as can be.
        self.next_slot = 0
        self._inputs_fingerprint: object = None

    def arrays(self, buffers: Sequence[Buffer | None], slot: int | None = None) -> list[Array]:
        slot = self.checked_slot if slot is None else slot
        return [buffer.array(slot) if buffer else None for buffer in buffers]

    def refresh(self) -> None:
        """Undoes the calls of an in-place operation."""
        if self.op.in_place:
            self._outputs[0].contents[...] = self._inputs[0].contents
            self.next_slot = 0

    def fill(self, op: Operation, seed: int) -> None:
        """Writes the data of `op`, which is this dataset's operation or its probe."""
        op.fill(self.arrays(self.inputs), self._backend.compute(seed))
        for buffer in self._inputs:
            if self.ring.slots > 1:
                buffer.contents[:-1] = buffer.contents[-1].copy()
            buffer.set_guards(_INPUT_GUARD)
        for buffer in self._outputs:
            # Touches every page, so that no kernel is timed faulting one in.
            buffer.arena[...] = _OUTPUT_GUARD
        for buffer in (*self._inputs, *self._outputs):
            self._backend.upload(buffer.arena)
        self._inputs_fingerprint = self._fingerprint_inputs()

    def poison(self, byte: int) -> None:
        for buffer in self._outputs:
            buffer.contents[-1] = byte
            self._backend.upload(buffer.contents[-1])

    def is_still_poisoned(self, byte: int) -> bool:
        return all((buffer.contents[-1] == byte).all() for buffer in self._outputs)

    def store_number(self, number: float) -> None:
        self._outputs[0].array(self.checked_slot)[...] = number

    def fingerprint_outputs(self) -> object:
        return tuple(self._backend.fingerprint(buffer.slots[-1]) for buffer in self._outputs)

    def _fingerprint_inputs(self) -> object:
        return tuple(self._backend.fingerprint(buffer.arena) for buffer in self._inputs)

    def damage(self) -> str | None:
        """What a kernel has written that it must not have. Brings mirrored arrays up to date."""
        for buffer in (*self._inputs, *self._outputs):
            self._backend.download(buffer.arena)
        for buffer in self._outputs:
            for place, guards in buffer.guards().items():
                if any((guard != _OUTPUT_GUARD).any() for guard in guards):
                    return f"wrote {place} of its output"
        if self._fingerprint_inputs() != self._inputs_fingerprint:
            return "changed its input"
        return None

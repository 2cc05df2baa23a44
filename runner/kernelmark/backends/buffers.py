"""A group's buffers: a ring of copies of each input and output, with guard bytes between them."""

from __future__ import annotations

import copy
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from kernelmark.backends import snapshots
from kernelmark.backends.memory import Memory
from kernelmark.model import dtypes
from kernelmark.model.formats import Array
from kernelmark.model.signature import Signature, Tensor
from kernelmark.ops import libraries

COLD_CACHE_MULTIPLE = 4
_GUARD_BYTES = 64 << 10
_LINE_BYTES = 64


def _round_up(size: int, unit: int) -> int:
    return -(-size // unit) * unit


def touched_bytes(signature: Signature) -> int:
    """Kernels never touch an input that they overwrite: it keeps the values that they start on."""
    arrays = (t for name, t in signature.arrays.items() if name not in signature.overwritten)
    return sum(_round_up(tensor.nbytes, _LINE_BYTES) for tensor in arrays)


@dataclass(frozen=True)
class Ring:
    """The layout of the buffers, known before anything is allocated."""

    cache: str
    slots: int
    # The slots that it takes to outlast the cache; more than `slots` where the back end has a cap.
    slots_to_evict: int
    alignment: int

    def stride(self, tensor: Tensor) -> int:
        gap = max(_LINE_BYTES, min(tensor.nbytes // 16, 4096))
        return _round_up(tensor.nbytes + gap, self.alignment)

    def arena_bytes(self, tensor: Tensor) -> int:
        return self.slots * self.stride(tensor) + 2 * _GUARD_BYTES

    def total_bytes(self, signature: Signature) -> int:
        return sum(map(self.arena_bytes, signature.arrays.values()))


class Buffer:
    """All the copies of one array."""

    def __init__(self, tensor: Tensor, ring: Ring, memory: Memory, handle: Any = None) -> None:
        size = ring.arena_bytes(tensor)
        block = memory.allocate(size) if handle is None else memory.attach(handle, size)
        self.tensor, self.stride = tensor, ring.stride(tensor)
        self.arena, self.handle = block.array, block.handle
        self.address = block.address + _GUARD_BYTES
        self._start = _GUARD_BYTES
        self.slots = self.arena[_GUARD_BYTES:-_GUARD_BYTES].reshape(ring.slots, self.stride)
        self.contents = self.slots[:, : tensor.nbytes]
        self._has_dtype = memory.has_dtype(tensor.dtype_name)

    @property
    def first_element(self) -> int:
        """Its address in the first slot."""
        return self.address + self.tensor.offset * dtypes.item_bytes(self.tensor.dtype_name)

    def bytes(self, slot: int) -> Array:
        start = self._start + slot * self.stride
        return self.arena[start : start + self.tensor.nbytes]

    def array(self, slot: int) -> Array:
        dtype = self.tensor.dtype if self._has_dtype else f"u{self.tensor.dtype.itemsize}"
        return libraries.strided(self.bytes(slot).view(dtype), self.tensor)

    def without_first(self, slots: int) -> Buffer:
        rest = copy.copy(self)
        rest.slots, rest.contents = self.slots[slots:], self.contents[slots:]
        rest.address += slots * self.stride
        rest._start += slots * self.stride
        return rest

    def guards(self) -> dict[str, Sequence[Array]]:
        after = (self.slots[:, self.tensor.nbytes :], self.arena[-_GUARD_BYTES:])
        return {"past the end": after, "before the start": (self.arena[:_GUARD_BYTES],)}


def spare_inputs(signature: Signature, ring: Ring) -> tuple[Signature, Ring]:
    """The layout of one further copy of the inputs."""
    return Signature(signature.inputs), replace(ring, slots=1)


class Buffers:
    def __init__(
        self,
        signature: Signature,
        ring: Ring,
        memory: Memory,
        handles: Mapping[str, Any] | None = None,
    ) -> None:
        """With `handles`, these are the buffers that another process has allocated."""
        self.memory = memory
        buffers = {
            name: Buffer(tensor, ring, memory, handles[name] if handles else None)
            for name, tensor in signature.arrays.items()
        }
        self._arrange(signature, ring, buffers)

    def _arrange(self, signature: Signature, ring: Ring, buffers: dict[str, Buffer]) -> None:
        self.signature, self.ring, self._buffers = signature, ring, buffers
        self.inputs, self.outputs = (
            {name: self._buffers[name] for name, tensor in side.items() if tensor}
            for side in (signature.inputs, signature.outputs)
        )
        # The last slot has the long guard behind it, where most stray writes land.
        self.checked_slot = ring.slots - 1
        # Passed from kernel to kernel, so that each finds its buffers as long unused as can be.
        self.next_slot = 0

    def as_used(self, signature: Signature) -> Buffers:
        """By a kernel of that signature. Of a hot ring, only one in place needs every slot."""
        ring, view = self.ring, copy.copy(self)
        unused = ring.slots - 1 if ring.cache == "hot" and not signature.overwritten else 0
        buffers = {name: buffer.without_first(unused) for name, buffer in self._buffers.items()}
        view._arrange(signature, replace(ring, slots=ring.slots - unused), buffers)
        return view

    def with_constant(self, signature: Signature, name: str) -> Buffers:
        """With one more input, which every slot shares, as calls share a module's weights."""
        buffer = Buffer(signature.arrays[name], replace(self.ring, slots=1), self.memory)
        buffer.stride, view = 0, copy.copy(self)
        view._arrange(signature, self.ring, {**self._buffers, name: buffer})
        return view

    @property
    def handles(self) -> dict[str, Any]:
        return {name: buffer.handle for name, buffer in self._buffers.items()}

    def for_kernels(self, name: str) -> Buffer | None:
        return self._buffers.get(self.signature.overwritten.get(name, name))

    def refresh(self) -> None:
        """Undoes the calls of an in-place operation."""
        for input_name, output_name in self.signature.overwritten.items():
            self.outputs[output_name].contents[...] = self.inputs[input_name].contents
            self.next_slot = 0

    def poison(self, byte: int) -> None:
        for buffer in self.outputs.values():
            buffer.contents[-1] = byte
            self.memory.upload(buffer.contents[-1])

    def fingerprint_outputs(self) -> object:
        return tuple(self.memory.fingerprint(buffer.slots[-1]) for buffer in self.outputs.values())

    def snapshot_outputs(self) -> list[bytes]:
        return [snapshots.snapshot(b.bytes(self.checked_slot)) for b in self.outputs.values()]

    def copy_inputs_from(self, other: Buffers) -> None:
        """Between their checked slots."""
        for name, buffer in self.inputs.items():
            buffer.contents[-1] = other.inputs[name].contents[-1]

    def cache_inputs(self) -> None:
        for buffer in self.inputs.values():
            self.memory.bring_into_cache(buffer.contents[-1])

    def upload(self) -> None:
        for buffer in self._buffers.values():
            self.memory.upload(buffer.arena)

    def download(self) -> None:
        for buffer in self._buffers.values():
            self.memory.download(buffer.arena)

"""How the limit kernels, which only move bytes, are told what to move."""

from dataclasses import replace

from kernelmark import _core
from kernelmark.backends.buffers import Buffers
from kernelmark.model.signature import Signature, Tensor

_WEIGHTS = "the weights"  # No argument can have this name.


def _reads_and_writes(signature: Signature) -> tuple[list[int], list[int]]:
    reads, writes = (
        [signature.traffic.get(name, 0) for name in side]
        for side in (signature.inputs, signature.outputs)
    )
    return reads, writes


def stand_in(signature: Signature) -> Signature | None:
    """For more arrays than a km_call has slots: the same bytes, as one input and one output."""
    inputs = len(signature.inputs) + bool(signature.weight_bytes)
    if inputs <= _core.MAX_INPUTS and len(signature.outputs) <= _core.MAX_OUTPUTS:
        return None
    read, written = signature.bytes_read, signature.bytes_written
    arrays = {"x": Tensor("uint8", read)}, {"out": Tensor("uint8", written)}
    return Signature(*arrays, traffic={"x": read, "out": written})


def buffers_for(shared: Buffers) -> Buffers:
    if signature := stand_in(shared.signature):
        buffers = Buffers(signature, shared.ring, shared.memory)
        own = [*buffers.inputs.values(), *buffers.outputs.values()]
    elif size := (signature := shared.signature).weight_bytes:
        inputs = {**signature.inputs, _WEIGHTS: Tensor("uint8", size)}
        traffic = {**signature.traffic, _WEIGHTS: size}
        signature = replace(signature, inputs=inputs, traffic=traffic, weight_bytes=0)
        buffers = shared.with_constant(signature, _WEIGHTS)
        own = [buffers.inputs[_WEIGHTS]]
    else:
        return shared
    for buffer in own:
        # Untouched pages would all be the one page of zeros.
        buffer.arena[...] = 0xA5
    return buffers


def sizes(signature: Signature) -> tuple[int, ...]:
    """The `ints` of a limit kernel's call."""
    reads, writes = _reads_and_writes(signature)
    return (*reads, *[0] * (_core.MAX_INPUTS - len(reads)), *writes)

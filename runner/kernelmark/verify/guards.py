"""Noticing writes to a group's inputs, or outside its outputs."""

from kernelmark.backends.buffers import Buffers

CHANGED_INPUT = "changed its input"

# NaN in every float format, so that reading past an input spoils the result.
_INPUT_GUARD = 0xFF
# Unlike the inputs' guard, or a kernel that copies one guard to the other would go unseen.
_OUTPUT_GUARD = 0xA5


def set_guards(buffers: Buffers) -> None:
    for buffer in buffers.inputs.values():
        for parts in buffer.guards().values():
            for guard in parts:
                guard[...] = _INPUT_GUARD
        if buffer.tensor.strides:
            buffer.contents[...] = _INPUT_GUARD  # For the gaps between its elements.
    for buffer in buffers.outputs.values():
        # Touches every page, so that no kernel is timed faulting one in.
        buffer.arena[...] = _OUTPUT_GUARD


def fingerprint_inputs(buffers: Buffers) -> object:
    return tuple(buffers.memory.fingerprint(buffer.arena) for buffer in buffers.inputs.values())


def find_damage(buffers: Buffers, inputs_fingerprint: object) -> str | None:
    """What a kernel has written that it must not have."""
    for buffer in buffers.outputs.values():
        for place, guards in buffer.guards().items():
            if any((guard != _OUTPUT_GUARD).any() for guard in guards):
                return f"wrote {place} of its output"
    return CHANGED_INPUT if fingerprint_inputs(buffers) != inputs_fingerprint else None

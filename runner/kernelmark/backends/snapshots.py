"""A few elements of an output, read the moment that a call returns.

Work that goes on in the background shows as a difference from what the output holds later. So few
are read that NumPy keeps the interpreter's lock, which a kernel's own thread may be waiting for.
"""

from kernelmark.model.formats import Array

WROTE_LATE = "went on writing its result after it had returned"

_ELEMENTS = 251


def snapshot(array: Array) -> bytes:
    if not array.flags.c_contiguous:
        return b""
    flat = array.reshape(-1)
    return bytes(flat[:: -max(1, len(flat) // _ELEMENTS | 1)].tobytes())

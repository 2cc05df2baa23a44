"""Checks that use a back end with no runner around it: python on_device.py BACKEND CHECK."""

import dataclasses
import sys

from kernelmark.backends import limit_calls
from kernelmark.backends.buffers import Buffers, Ring
from kernelmark.backends.loops import NativeEntry
from kernelmark.backends.registry import BACKENDS
from kernelmark.ops.relu import Relu
from kernelmark.ops.swiglu import Swiglu
from kernelmark.verify import guards
from kernelmark.verify.judge import Judge


def buffers_of(op, backend):
    return Buffers(op.signature(), Ring("hot", 1, 0, backend.alignment), backend)


def limits_write_every_byte(backend):
    natives = backend.inventory.natives
    limits = [address for (op, _), address in natives.items() if op == "copy_limit"]
    assert limits
    ops = [Relu(n, "fp16") for n in (1, 1_000_003)]
    if ("swiglu", "tuned") in natives:
        ops = [Swiglu(rows, 1001, "mxfp8", "mxfp4", "fp16") for rows in (1, 1003)]
    for op in ops:
        buffers = buffers_of(op, backend)
        # With inputs of zeros, whatever a limit kernel makes of them is zero.
        guards.set_guards(buffers)
        buffers.upload()
        fingerprint = guards.fingerprint_inputs(buffers)
        for address in limits:
            buffers.poison(0x5A)
            backend.timer(
                NativeEntry(address, limit_calls.sizes(op.signature())), buffers, 1
            ).call()
            buffers.download()
            assert guards.find_damage(buffers, fingerprint) is None
            for output in buffers.outputs.values():
                assert not (output.bytes(0) == 0x5A).any()


def indices_have_64_bits(backend):
    """Over 2^31 outputs, of which the last are judged. The rest need no data, and so no time."""
    if ("swiglu", "tuned") in backend.inventory.natives:
        op, size, last = Swiglu(2**21 + 4, 1024, "fp4", "mxfp4"), "rows", 8
    else:
        op, size, last = Relu(2**31 + 1001, "fp16"), "n", 2002
    small, buffers = dataclasses.replace(op, **{size: last}), buffers_of(op, backend)

    def end_of(name):
        array = buffer.array(0) if (buffer := buffers.for_kernels(name)) else None
        return array[-last:] if array is not None and array.ndim else array

    inputs, outputs = (list(map(end_of, side)) for side in op.named_arrays)
    small.fill(inputs, compute := backend.compute(seed=0))
    for array in inputs:
        if array is not None:
            backend.upload(array)
    entry = NativeEntry(
        backend.inventory.natives[op.name, "tuned"], op.signature().ints, op.signature().reals
    )
    backend.timer(entry, buffers, 1).call()
    for array in outputs:
        backend.download(array)
    Judge(small, inputs, compute)(outputs, "float32")


if __name__ == "__main__":
    globals()[sys.argv[2]](BACKENDS[sys.argv[1]].on_device(None))

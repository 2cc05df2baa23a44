"""Checks that use a back end with no runner around it: python on_device.py BACKEND CHECK."""

import dataclasses
import sys

from kernelmark import _core
from kernelmark.backends.buffers import Dataset, Ring
from kernelmark.backends.loops import NativeEntry
from kernelmark.backends.registry import BACKENDS
from kernelmark.ops.relu import Relu
from kernelmark.ops.swiglu import Swiglu


def dataset_of(op, backend):
    return Dataset(op, Ring("hot", 1, 0, backend.alignment), backend)


def limits_write_every_byte(backend):
    natives = backend.inventory.natives
    limits = [address for (op, _), address in natives.items() if op == "copy_limit"]
    assert limits
    ops = [Relu(n, "fp16") for n in (1, 1_000_003)]
    if ("swiglu", "tuned") in natives:
        ops = [Swiglu(rows, 1001, "mxfp8", "mxfp4", "fp16") for rows in (1, 1003)]
    for op in ops:
        dataset = dataset_of(op, backend)
        # With inputs of zeros, whatever a limit kernel makes of them is zero.
        dataset.fill(_Zeros(), seed=0)
        reads, writes = op.traffic()
        sizes = (*reads, *[0] * (_core.MAX_INPUTS - len(reads)), *writes)
        for address in limits:
            dataset.poison(0x5A)
            backend.timer(NativeEntry(address, sizes), dataset, 1).call()
            assert dataset.damage() is None
            for output in dataset.arrays(dataset.outputs):
                assert not (output.view("u1") == 0x5A).any()


class _Zeros:
    def fill(self, inputs, compute):
        for array in inputs:
            if array is not None:
                array[...] = 0


def indices_have_64_bits(backend):
    """Over 2^31 outputs, of which the last are judged. The rest need no data, and so no time."""
    if ("swiglu", "tuned") in backend.inventory.natives:
        op, size, last = Swiglu(2**21 + 4, 1024, "fp4", "mxfp4"), "rows", 8
    else:
        op, size, last = Relu(2**31 + 1001, "fp16"), "n", 2002
    small, dataset = dataclasses.replace(op, **{size: last}), dataset_of(op, backend)
    inputs, outputs = (
        [array[-last:] if array is not None and array.ndim else array for array in arrays]
        for arrays in map(dataset.arrays, (dataset.inputs, dataset.outputs))
    )
    small.fill(inputs, compute := backend.compute(seed=0))
    for array in inputs:
        if array is not None:
            backend.upload(array)
    entry = NativeEntry(backend.inventory.natives[op.name, "tuned"], op.ints(), op.reals())
    backend.timer(entry, dataset, 1).call()
    for array in outputs:
        backend.download(array)
    small.reference(inputs, compute)(outputs, "float32")


if __name__ == "__main__":
    globals()[sys.argv[2]](BACKENDS[sys.argv[1]].on_device(None))

"""The host mirror, on a device that is only a second piece of the host's memory."""

import ctypes
import functools

import pytest

from kernelmark import _core
from kernelmark.backends.buffers import Buffers, Ring
from kernelmark.backends.cpu.backend import CpuBackend
from kernelmark.backends.loops import NativeLoop
from kernelmark.backends.offload.mirrored import DeviceTraits, MirroredBackend
from kernelmark.model.errors import Unavailable
from kernelmark.model.kernel import Native
from kernelmark.ops.family import built_in_family
from kernelmark.ops.sum import Sum
from kernelmark.verify.verifier import POISON_BEFORE, Verifier
from kernelmark.worker.kernel_server import KernelServer


class SecondMemory(MirroredBackend):
    def __init__(self, unsupported=None):
        super().__init__(DeviceTraits(True, 0, 0), {}, _core.KERNELS)
        self.unsupported, self.memory, self.events = unsupported, {}, []

    def allocate_on_device(self, size):
        array, address, _ = self._host.allocate(size)
        self.memory[address] = array
        return address

    def free_on_device(self, address):
        del self.memory[address]

    def copy_to_device(self, address, data):
        self.events.append("copy")
        ctypes.memmove(address, data.ctypes.data, data.nbytes)

    def copy_from_device(self, address, data):
        self.events.append("copy")
        ctypes.memmove(data.ctypes.data, address, data.nbytes)

    def wait(self):
        self.events.append("wait")

    def launcher(self, entry, buffers):
        if entry.address == _core.KERNELS.get(self.unsupported):
            raise Unavailable("the device lacks something")
        loop = NativeLoop(entry, buffers, 1, 0, 0)

        def prepare(slot, calls):
            self.events.append("start")
            return functools.partial(loop.run, slot, calls)

        return prepare


def attached(backend):
    """A kernel's server on that back end, and the judge's view of the same buffers."""
    spec, ring, host = (
        built_in_family("sum").spec({"n": 1003}),
        Ring("hot", 1, 0, 128),
        CpuBackend(),
    )
    buffers = Buffers(spec.signature, ring, host)
    verifier = Verifier(Sum(1003), buffers, host.compute(seed=0))
    server = KernelServer("cpu", None, None)
    server._backend = backend
    server.attach(spec, ring, buffers.handles)
    server.use_new_data(verifier.inputs_fingerprint)
    return server, verifier


def test_the_judge_sees_the_devices_result_and_no_transfer_is_timed():
    server, verifier = attached(backend := SecondMemory())
    server.load(0, Native("sum", "exact"), 1, None)
    called = server.call(0, POISON_BEFORE)
    assert verifier.judge("exact", POISON_BEFORE, called.snapshot).relative_error == 0
    assert server.take_turn(0, 5, 0, is_watched=True)[0].calls == 5
    after_start = {backend.events[i + 1] for i, e in enumerate(backend.events) if e == "start"}
    assert after_start == {"wait"}
    server.detach()
    assert not backend.memory


def test_a_kernel_found_unsupported_in_the_worker_is_unavailable():
    server, _ = attached(SecondMemory(unsupported=("sum", "exact")))
    with pytest.raises(Unavailable, match="the device lacks something"):
        server.load(0, Native("sum", "exact"), 1, None)

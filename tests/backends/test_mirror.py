"""The host mirror, on a device that is only a second piece of the host's memory."""

import ctypes
import functools
import os
import types

import pytest
from kernelmark.worker.protocol import Mode

from kernelmark import _core
from kernelmark.backends.loops import NativeLoop
from kernelmark.backends.offload.mirrored import DeviceTraits, MirroredBackend
from kernelmark.model.errors import Status, Unavailable
from kernelmark.runs.group_run import Trial
from kernelmark.suite.expand import load_suites


class SecondMemory(MirroredBackend):
    def __init__(self, unsupported=None):
        super().__init__(DeviceTraits(True, 0, 0), {}, _core.KERNELS)
        self.unsupported, self.memory, self.events = unsupported, {}, []

    def allocate_on_device(self, size):
        array, address = self._host.allocate(size)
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

    def rest(self):
        self.events.append("wait")

    def launcher(self, entry, dataset):
        if entry.address == _core.KERNELS.get(self.unsupported):
            raise Unavailable("the device lacks something")
        loop = NativeLoop(entry, dataset, 1, 0, 0)

        def prepare(slot, calls):
            self.events.append("start")
            return functools.partial(loop.run, slot, calls)

        return prepare


@pytest.fixture
def run(project):
    suite = project.suite(op="sum", params={"n": 1003}, kernels=["cpu.tuned", "cpu.exact"])
    (group,) = load_suites(suite).groups
    with os.fdopen(os.memfd_create("status"), "wb") as file:
        file.truncate(Status.SIZE)
        status = Status(file.fileno())

    def run(backend):
        reported = []
        pipe = types.SimpleNamespace(send=reported.append)
        measurements = Trial(group, backend, status, pipe).run(Mode.SAMPLE)
        backend.release_memory()
        return [measurement.name.split("/")[1] for measurement in measurements], reported

    return run


def test_no_transfer_is_timed(run):
    backend = SecondMemory()
    assert run(backend) == (["cpu.tuned", "cpu.exact"], [])
    after_start = {backend.events[i + 1] for i, e in enumerate(backend.events) if e == "start"}
    assert after_start == {"wait"}
    assert not backend.memory


def test_a_kernel_found_unsupported_in_the_worker_is_a_skip(run):
    passed, (skip,) = run(SecondMemory(unsupported=("sum", "exact")))
    assert passed == ["cpu.tuned"]
    assert (skip.kernel, skip.message) == ("cpu.exact", "the device lacks something")
    assert not hasattr(skip, "status")

"""Kernels on any OpenCL device, through pyopencl."""

from __future__ import annotations

import functools
import importlib.util
import itertools
import os
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from kernelmark import _core
from kernelmark.backends.base import Inventory
from kernelmark.backends.buffers import Buffers
from kernelmark.backends.loops import NativeEntry
from kernelmark.backends.offload import opencl_kernels
from kernelmark.backends.offload.mirrored import DeviceTraits, Launcher, MirroredBackend
from kernelmark.backends.offload.opencl_kernels import Launch, Operand, Scratch, Target
from kernelmark.model.errors import Unavailable
from kernelmark.model.formats import Array
from kernelmark.system import installed, machine

_GET_PYOPENCL = 'pip install ".[opencl]" in the source folder'
# OpenCL has no device pointers, so an address here is a buffer's number and an offset in it.
_ADDRESS_SPAN = 1 << 48


@functools.cache
def _pyopencl() -> Any:
    try:
        import pyopencl
    except ImportError as error:
        raise Unavailable(f"pyopencl fails to import ({error}); {_GET_PYOPENCL}") from None
    # NVIDIA's compiler has a remark on every kernel.
    warnings.simplefilter("ignore", pyopencl.CompilerWarning)
    return pyopencl


def _or_none(query: Callable[[], Sequence[Any]]) -> Sequence[Any]:
    """OpenCL calls an empty list an error."""
    try:
        return query()
    except _pyopencl().Error:
        return ()


def _devices() -> list[Any]:
    """GPUs first. The loader's order varies, and it may load one driver twice."""
    cl = _pyopencl()
    platforms = {}
    for platform in _or_none(cl.get_platforms):
        devices = _or_none(platform.get_devices)
        platforms[platform.name, platform.version, *map(_name, devices)] = devices
    found = (device for key in sorted(platforms) for device in platforms[key])
    return sorted(found, key=lambda device: not device.type & cl.device_type.GPU)


def _name(device: Any) -> str:
    return f"{device.name.strip()} ({device.platform.name.strip()})"


class OpenclBackend(MirroredBackend):
    runs_on_every_device = True

    def __init__(self, index: int) -> None:
        self._cl = cl = _pyopencl()
        if not (devices := _devices()):
            raise Unavailable(
                "no OpenCL device; install your GPU's OpenCL driver, or pocl-opencl-icd for the CPU"
            )
        self._device = device = devices[index]
        try:
            self._context = cl.Context([device])
            self._queue = cl.CommandQueue(self._context)
        except cl.Error as error:
            raise Unavailable(
                f"{_name(device)} fails to start ({error}); check its driver"
            ) from None
        self._buffers: dict[int, Any] = {}
        self._numbers = itertools.count(1)
        self._programs: dict[tuple[str, ...], Any] = {}
        is_cpu = bool(device.type & cl.device_type.CPU)
        self._target = Target(
            is_cpu,
            device.max_compute_units,
            min(device.max_work_group_size, device.max_work_item_sizes[0]),
            "cl_khr_fp64" in device.extensions.split(),
            device.global_mem_cache_size,
        )
        kernels = opencl_kernels.kernels_for(self._target)
        self._plans = list(kernels.values())
        super().__init__(
            DeviceTraits(is_cpu, device.global_mem_size, device.global_mem_cache_size),
            {
                "model": _name(device),
                "runtime": device.platform.version.strip(),
                "driver": device.driver_version,
                "pyopencl": cl.VERSION_TEXT,
            },
            {
                key: plan if isinstance(plan, str) else number
                for number, (key, plan) in enumerate(kernels.items())
            },
        )

    @classmethod
    def inventory_without_runtime(cls) -> Inventory | None:
        if importlib.util.find_spec("pyopencl") is None:
            return Inventory(f"pyopencl is not installed; {_GET_PYOPENCL}")
        return None

    @classmethod
    def device_names(cls) -> tuple[str, ...]:
        try:
            return tuple(map(_name, _devices()))
        except Unavailable:
            return ()

    @classmethod
    def environment(cls, device: int | None) -> dict[str, str]:
        # Unpinned, PoCL's threads often share a core. But it pins with no regard to our affinity.
        pins = len(machine.cpus()) == os.cpu_count() and "POCL_AFFINITY" not in os.environ
        return super().environment(device) | ({"POCL_AFFINITY": "1"} if pins else {})

    @classmethod
    def on_device(cls, device: int | None) -> OpenclBackend:
        return cls(device or 0)

    def _new_buffer(self, size: int) -> Any:
        if size > (most := self._device.max_mem_alloc_size):
            raise Unavailable(f"a buffer on this device may have {most:,} bytes, not {size:,}")
        return self._cl.Buffer(self._context, self._cl.mem_flags.READ_WRITE, size)

    def allocate_on_device(self, size: int) -> int:
        number = next(self._numbers)
        self._buffers[number] = self._new_buffer(size)
        return number * _ADDRESS_SPAN

    def _locate(self, address: int) -> tuple[Any, int]:
        return self._buffers[address // _ADDRESS_SPAN], address % _ADDRESS_SPAN

    def free_on_device(self, address: int) -> None:
        self._buffers.pop(address // _ADDRESS_SPAN).release()

    def copy_to_device(self, address: int, data: Array) -> None:
        buffer, offset = self._locate(address)
        self._cl.enqueue_copy(self._queue, buffer, data, dst_offset=offset, is_blocking=True)

    def copy_from_device(self, address: int, data: Array) -> None:
        buffer, offset = self._locate(address)
        self._cl.enqueue_copy(self._queue, data, buffer, src_offset=offset, is_blocking=True)

    def wait(self) -> None:
        self._queue.finish()

    def _kernel(self, launch: Launch) -> Any:
        options = tuple(f"-D{name}={value}" for name, value in launch.defines.items())
        if (key := (launch.file, *options)) not in self._programs:
            # Joined here, since drivers' caches do not all notice that an included file changed.
            source = "".join(map(installed.opencl_source, ("common.cl", launch.file)))
            self._programs[key] = self._cl.Program(self._context, source).build(list(options))
        return self._cl.Kernel(self._programs[key], launch.function)

    def _enqueue_arguments(self, launch: Launch, kernel: Any, groups: int) -> tuple[object, ...]:
        return self._queue, kernel, (groups * launch.work_group, 1), (launch.work_group, 1)

    def _bind(self, launch: Launch, places: Sequence[object]) -> tuple[object, ...]:
        kernel = self._kernel(launch)
        # An empty launch is the only sure test: NVIDIA's query says 256 for every kernel.
        kernel.set_args(*places, *(np.uint64(0) for _ in launch.counts))
        try:
            self._cl.enqueue_nd_range_kernel(*self._enqueue_arguments(launch, kernel, 1), (0, 1))
        except self._cl.Error as error:
            codes = self._cl.status_code
            if error.code not in (codes.INVALID_WORK_GROUP_SIZE, codes.OUT_OF_RESOURCES):
                raise
            raise Unavailable(
                f"the device cannot run this kernel in work-groups of {launch.work_group}"
            ) from None
        self.wait()
        kernel.set_args(*places, *map(np.uint64, launch.counts))
        return self._enqueue_arguments(launch, kernel, launch.groups)

    def launcher(self, entry: NativeEntry, buffers: Buffers) -> Launcher:
        plan = self._plans[entry.address]
        assert not isinstance(plan, str)
        scratch: dict[Scratch, Any] = {}

        def place(operand: Operand) -> tuple[object, ...]:
            """What common.cl's OPERAND declares."""
            if isinstance(operand, Scratch):
                if operand not in scratch:
                    scratch[operand] = self._new_buffer(operand.size)
                return scratch[operand], np.uint64(0), np.uint64(0)
            (ring,) = (buffers.inputs if operand == "input" else buffers.outputs).values()
            buffer, offset = self._locate(ring.address)
            return buffer, np.uint64(offset), np.uint64(ring.stride)

        bound = [
            self._bind(launch, [part for operand in launch.operands for part in place(operand)])
            for launch in plan(self._target, entry.ints)
        ]
        return _Replay(self._cl.enqueue_nd_range_kernel, bound, buffers.ring.slots, scratch)


class _Replay:
    """Arguments are set once; each launch names its slot by the offset of its second dimension."""

    def __init__(
        self,
        enqueue: Callable[..., object],
        launches: Sequence[tuple[object, ...]],
        slots: int,
        kept_alive: object,
    ) -> None:
        self._enqueue, self._launches, self._slots = enqueue, launches, slots
        self._kept_alive = kept_alive  # A kernel holds no reference to its buffers.

    def __call__(self, first: int, calls: int) -> Callable[[], object]:
        # Counted from one, since PoCL would compile again for an offset of zero.
        arguments: list[tuple[object, ...]] = [
            (*launch, (0, 1 + (first + step) % self._slots))
            for step in range(min(calls, self._slots))
            for launch in self._launches
        ]
        launches = calls * len(self._launches)
        return functools.partial(_core.time_python, self._enqueue, arguments, (), [None], launches)

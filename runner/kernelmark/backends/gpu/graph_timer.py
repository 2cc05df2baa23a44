"""Timing a GPU kernel by replaying a graph of its launches, or on the host if it has none."""

from __future__ import annotations

import contextlib
import math
import sys
from collections.abc import Iterator
from typing import Any, Protocol

import msgspec
import numpy as np

from kernelmark import _core
from kernelmark.backends.buffers import Buffers
from kernelmark.backends.gpu import temporaries
from kernelmark.backends.loops import Entry, bind
from kernelmark.backends.python_loop import PythonEntry, PythonLoop
from kernelmark.backends.timer import Sample, Timer
from kernelmark.ops import libraries
from kernelmark.report.explanation import Explanation, Launch

MOST_CALLS = 2048
_UNWRITTEN = 0x5A
_DEFAULT_STREAM = 0


class Gpu(Protocol):
    cupy: Any
    module: Any

    def wait(self) -> None: ...

    def evict_cache(self, stream: int) -> None: ...


class GraphTimer(Timer):
    """Everything runs on the default stream. Once launches have alternated between streams, the
    driver adds about 0.35 us to every later launch in the process, in graphs too."""

    is_on_host = False

    def __init__(self, backend: Gpu, entry: Entry, buffers: Buffers) -> None:
        self._backend, self._buffers = backend, buffers
        self._uses_torch = isinstance(entry, PythonEntry) and entry.arrays == "torch.cuda"
        # The default stream cannot be captured. CuPy and torch reuse freed memory only on the
        # stream that freed it, so nothing else is given the temporaries that this graph uses.
        self._capture_stream = backend.cupy.cuda.Stream(non_blocking=True)
        self._has_extension = False
        self._scratch = backend.cupy.zeros(_core.SCRATCH_BYTES, np.uint8)
        self._loop = bind(entry, buffers, 1, _DEFAULT_STREAM, self._scratch.data.ptr)
        self._captured_loop = self._loop
        if not isinstance(entry, PythonEntry):
            stream = self._capture_stream.ptr
            self._captured_loop = bind(entry, buffers, 1, stream, self._scratch.data.ptr)
        if isinstance(self._loop, PythonLoop):
            self._loop.prepares_in = self._preparing
        self._graph: Any = None
        self._graph_results: list[object] = []
        self._graph_calls, self._is_stale = 0, False
        self._lacks_memory = False  # So that the next call would be charged for allocating it.

    @contextlib.contextmanager
    def _on_capture_stream(self) -> Iterator[None]:
        with contextlib.ExitStack() as stack:
            stack.enter_context(self._capture_stream)
            if self._uses_torch:
                cuda = sys.modules["torch"].cuda
                stack.enter_context(cuda.stream(cuda.ExternalStream(self._capture_stream.ptr)))
            yield

    @contextlib.contextmanager
    def _preparing(self) -> Iterator[None]:
        """A backward pass runs on its forward pass's stream, which must be the captured one."""
        self._backend.wait()
        is_backward = self._buffers.signature.is_backward
        with self._on_capture_stream() if is_backward else contextlib.nullcontext():
            yield
        self._backend.wait()

    def use_new_data(self) -> None:
        self._loop.forget_setup()
        # The graph reads what the set-up made of the old data.
        self._is_stale = self._loop.has_setup

    def _time_on_host(self, slot: int, calls: int) -> Sample:
        self._prepare_arguments(slot, calls)
        self._backend.wait()
        sample = self._loop.run(slot, calls)
        start = _core.now()
        self._backend.wait()
        return sample._replace(seconds=sample.seconds + _core.now() - start)

    def _prepare_arguments(self, slot: int, calls: int) -> None:
        """Handing an array to torch may synchronise, which a capture forbids."""
        if isinstance(self._loop, PythonLoop):
            self._loop.argument_ring(slot, calls)

    def call(self) -> Sample:
        self._buffers.refresh()
        sample = self._time_on_host(self._buffers.checked_slot, 1)
        self.returned_input, self.bytes_read = self._loop.store_result(), self._loop.bytes_read
        return sample

    def _allow_for_extensions(self) -> None:
        """One that torch has built often launches on the default stream, between torch's launches.

        The graph would lack just that launch. With a blocking stream, the capture fails instead.
        """
        builder = self._uses_torch and sys.modules.get("torch.utils.cpp_extension")
        has_built = builder and builder.JIT_EXTENSION_VERSIONER.entries
        # A backward pass is bound to the stream of its forward pass.
        if has_built and not (self._has_extension or self._buffers.signature.is_backward):
            self._has_extension = True
            self._capture_stream = self._backend.cupy.cuda.Stream(non_blocking=False)

    def _capture(self, calls: int) -> None:
        self._allow_for_extensions()
        slot, self._graph, self._graph_results = self._buffers.checked_slot, None, []
        self._prepare_arguments(slot, calls)
        self._buffers.poison(_UNWRITTEN)
        self._buffers.refresh()
        before = self._buffers.fingerprint_outputs()
        self._backend.wait()
        try:
            with self._on_capture_stream():
                self._graph = self._backend.module.Graph(
                    self._capture_stream.ptr,
                    _DEFAULT_STREAM,
                    lambda: self._captured_loop.run(slot, calls),
                )
        except Exception:
            # A fault that is not the capture's will come up again when it is timed on the host.
            self._graph = None
            if self._has_extension:
                # The refused launch has left an error, which torch's next launch raises and clears.
                with contextlib.suppress(RuntimeError):
                    sys.modules["torch"].ones(1, device="cuda")
        self._graph_calls, self._is_stale = calls, False
        self._graph_results = self._captured_loop.take_results()
        self._backend.wait()
        # Work on another stream is not captured: it runs at once, and would time as nothing.
        has_escaped = self._buffers.fingerprint_outputs() != before
        if self._graph is None or self._graph.nodes < calls or has_escaped:
            self._graph, self.is_on_host = None, True
            self.note = "timed on the host, call included: it synchronises or uses another stream"

    def measure(self, calls: int) -> Sample:
        ring = self._buffers.ring
        calls = min(calls, MOST_CALLS)
        if calls >= ring.slots / 2:
            calls = math.ceil(calls / ring.slots) * ring.slots
        if self._buffers.signature.overwritten:
            calls = min(calls, ring.slots)
        if not self.is_on_host and (self._is_stale or calls != self._graph_calls):
            self._capture(calls)
        if self._lacks_memory and not self._graph:
            self._buffers.refresh()
            # Twice, since one call's result is still held while the next runs.
            self._time_on_host(self._buffers.checked_slot, min(calls, 2))
        self._lacks_memory = False
        # Work already in the queue hides the host's delay, and leaves dirty lines to write back.
        if self._buffers.signature.overwritten:
            self._buffers.refresh()
        elif self._graph:
            self._graph.enqueue()
        if calls < ring.slots_to_evict:
            self._backend.evict_cache(_DEFAULT_STREAM)
        if not self._graph:
            return self._time_on_host(self._buffers.checked_slot, calls)
        seconds = self._graph.time()
        return Sample(calls, seconds, seconds)

    def drop_results(self) -> None:
        self._graph, self._graph_results, self._graph_calls = None, [], 0
        self._loop.take_results()
        self._lacks_memory = True

    def replay(self) -> Sample:
        if self._graph and self._is_stale:
            self._capture(self._graph_calls)
        if not self._graph:
            return self.call()
        self._poison_results()
        self._buffers.refresh()
        seconds = self._graph.time()
        self._loop.store_result(self._graph_results)
        return Sample(self._graph_calls, seconds, seconds)

    def lone_call(self) -> Sample:
        """By the device's clock: the host's would count a wait for another process's work."""
        # A set-up needs a capture for each call, which would wipe the output that it may look at.
        if not self._graph or self._loop.has_setup:
            return self.call()
        if self._graph_calls != 1:
            self._capture(1)
        self._backend.evict_cache(_DEFAULT_STREAM)
        return self.replay()

    def explain(self, seconds: float) -> Explanation:
        backend, slot = self._backend, self._buffers.checked_slot
        self.measure(1)
        self._buffers.refresh()
        self._loop.take_results()
        # A profiler that starts only when asked sees this call, and no other.
        backend.wait()
        backend.cupy.cuda.runtime.profilerStart()
        peak = temporaries.peak_bytes(backend.cupy, lambda: self._time_on_host(slot, 1))
        backend.cupy.cuda.runtime.profilerStop()
        if not self._graph or not hasattr(backend.module, "describe_launches"):
            reason = "only CUDA's are read" if self._graph else "the call cannot be captured"
            return Explanation(peak_temporary_bytes=peak, notes=[f"no list of launches: {reason}"])

        def capture() -> None:
            with self._on_capture_stream():
                self._captured_loop.run(slot, 1)

        def prepare() -> None:
            self._buffers.refresh()
            if self._buffers.ring.cache == "cold":
                backend.evict_cache(_DEFAULT_STREAM)

        launches, own = backend.module.describe_launches(self._capture_stream.ptr, capture, prepare)
        found = msgspec.convert(launches, list[Launch])
        return Explanation(launches=found, peak_temporary_bytes=peak + own)

    def _poison_results(self) -> None:
        """Those that the graph returns, as the outputs' buffers have been. Inputs are spared."""
        if not isinstance(self._loop, PythonLoop):
            return
        cupy, buffers = self._backend.cupy, self._buffers
        for name, value in self._loop.returned_arrays(self._graph_results[0]):
            if libraries.library_of(value) not in ("cupy", "torch.cuda"):
                continue
            array, poison = libraries.as_array(cupy, value), buffers.outputs[name].contents[-1, :1]
            shared = (*buffers.inputs.values(), *buffers.outputs.values())
            is_view = any(0 <= array.data.ptr - b.arena.data.ptr < len(b.arena) for b in shared)
            if array.flags.c_contiguous and not (is_view or self._loop.has_setup):
                array.reshape(-1).view(np.uint8)[...] = poison

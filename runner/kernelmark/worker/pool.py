"""All the workers of one run. The supervisor itself loads no device runtime and no user's code."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

from kernelmark.backends import devices, interop
from kernelmark.backends.base import Inventory
from kernelmark.backends.registry import BACKENDS
from kernelmark.build.project import Built
from kernelmark.model import dtypes
from kernelmark.model.case import Device, OperationSpec
from kernelmark.model.checkout import Checkout
from kernelmark.model.definition import Definition
from kernelmark.model.errors import CaseFailed, Unavailable
from kernelmark.model.kernel import Benchmark, Code, Executable, Peer, Symbol, UserFunction
from kernelmark.model.signature import Signature
from kernelmark.model.values import Value
from kernelmark.ops.family import BadSize, Family
from kernelmark.report.observer import Observer
from kernelmark.system import installed
from kernelmark.worker import executables, file_versions, templates
from kernelmark.worker.commands import Command, CommandServer, Finished
from kernelmark.worker.judge_server import JudgeServer
from kernelmark.worker.kernel_server import Isolation, KernelServer
from kernelmark.worker.process import Shared, Worker, close_all
from kernelmark.worker.project_build import run_build

Result = TypeVar("Result")

# For what is no case's own work, such as starting a runtime or importing torch.
SET_UP_SECONDS = 120.0


def _put_first(variables: dict[str, str], name: str, entry: str) -> None:
    variables[name] = os.pathsep.join(filter(None, (entry, (os.environ | variables).get(name))))


def variables_for(
    backend: str, device: int | None, checkout: Checkout | None = None
) -> dict[str, str]:
    """What a worker for this device needs beyond the usual environment."""
    variables = BACKENDS[backend].environment(device) | (checkout.variables if checkout else {})
    if folder := installed.runtime_folder(backend):
        _put_first(variables, "LD_LIBRARY_PATH", folder)
    return variables


def _modules(arrays: str) -> list[str]:
    return [] if arrays == "numpy" else [interop.ARRAY_KINDS[arrays].module]


def libraries_for(code: Code, signature: Signature) -> tuple[str, ...]:
    """What the template of a kernel's process should have imported."""
    if not isinstance(code, Peer | UserFunction):
        return ()
    wanted = set(_modules(code.arrays))
    if not all(dtypes.is_numpys_own(t.dtype_name) for t in signature.arrays.values()):
        wanted.add("ml_dtypes")
    return tuple(wanted)


def _with_own(backend: str, libraries: Sequence[str] = ()) -> list[str]:
    return sorted({*BACKENDS[backend].libraries, *libraries})


class Pool:
    def __init__(self, observer: Observer | None = None) -> None:
        """`observer` is told of projects' builds."""
        self.shared, self._observer = Shared(), observer or Observer()
        self.first_build: Built | None = None  # That of the working tree.
        self._commands: Worker[CommandServer] | None = None
        # These last for the run, as they run no user's kernel.
        self._built_in: dict[tuple[str, int | None], Worker[KernelServer]] = {}
        self._judges: dict[tuple[str, int | None, object], Worker[JudgeServer]] = {}
        self._inventories: dict[tuple[str, int | None], Inventory] = {}
        self._device_names: dict[str, tuple[str, ...]] = {}
        # The BLAS and its kin that each kernel's process had loaded, by where the kernel is.
        self.math_libraries: dict[object, dict[str, list[str]]] = {}

    def __enter__(self) -> Pool:
        return self

    def __exit__(self, *exception: object) -> None:
        close_all(list(self.shared.live))

    def pin_source(self, path: Path) -> None:
        """Makes the file's present content the one that the whole run uses."""
        if str(path) not in self.shared.versions:
            self.shared.note_version(str(path), path.read_bytes())

    def cpu_seconds(self) -> float:
        """Of the supervisor and all its workers so far."""
        workers = sum(worker.cpu_seconds() for worker in self.shared.live)
        return sum(os.times()[:4]) + workers + self.shared.ended_cpu_seconds

    def prepare_template(
        self, backend: str, device: Device | None, libraries: Sequence[str]
    ) -> templates.Template:
        """Lets it import while other things are prepared."""
        variables = variables_for(backend, self.index(backend, device))
        return templates.template_for(variables, _with_own(backend, libraries))

    def new_worker(
        self,
        backend: str,
        device: int | None,
        libraries: Sequence[str],
        isolation: Isolation | None,
        counts_allocations: bool = False,
    ) -> Worker[KernelServer]:
        server, owner = KernelServer(backend, device, isolation), isolation and isolation.owner
        variables = variables_for(backend, device, isolation.checkout if isolation else None)
        if counts_allocations:
            # By its bare name, since LD_PRELOAD takes a space in a path for a separator.
            library = installed.counting_malloc()
            _put_first(variables, "LD_LIBRARY_PATH", str(library.parent))
            _put_first(variables, "LD_PRELOAD", library.name)
        return Worker(server, self.shared, variables, _with_own(backend, libraries), owner)

    def built_in_worker(self, backend: str, device: int | None) -> Worker[KernelServer]:
        if not ((worker := self._built_in.get((backend, device))) and worker.is_alive):
            worker = self._built_in[backend, device] = self.new_worker(backend, device, (), None)
        return worker

    def judge(
        self, backend: str, device: int | None, symbol: Symbol | Definition | None
    ) -> Worker[JudgeServer]:
        """Each user's operation has a judge of its own, and only the latest is kept."""
        if BACKENDS[backend].is_judged_on_host:
            backend, device = "cpu", None
        if not ((worker := self._judges.get((backend, device, symbol))) and worker.is_alive):
            close_all([old for key, old in self._judges.items() if symbol and key[2]])
            own = _modules(symbol.arrays) if isinstance(symbol, Definition) else ()
            variables, libraries = variables_for(backend, device), _with_own(backend, own)
            worker = Worker(JudgeServer(backend, device), self.shared, variables, libraries, symbol)
            self._judges[backend, device, symbol] = worker
        return worker

    def device_names(self, backend: str) -> tuple[str, ...]:
        if backend not in self._device_names:
            self._device_names[backend] = ()
            if not BACKENDS[backend].inventory_without_runtime():
                try:
                    worker = self.built_in_worker(backend, None)
                    names = worker.call(SET_UP_SECONDS, KernelServer.device_names)
                except (CaseFailed, Unavailable):
                    names = ()
                self._device_names[backend] = names
        return self._device_names[backend]

    def index(self, backend: str, device: Device | None) -> int | None:
        return None if device is None else devices.find(device, self.device_names(backend))

    def inventory(self, backend: str, device: Device | None = None) -> Inventory:
        index = self.index(backend, device)
        if device is not None and index is None:
            names = self.device_names(backend)
            missing = f"{backend} has no device {device!r}; it has {devices.listing(names)}"
            return Inventory(missing if names else self.inventory(backend).unavailable or missing)
        if (backend, index) not in self._inventories:
            known = BACKENDS[backend].inventory_without_runtime()
            self._inventories[backend, index] = known or self._take_inventory(backend, index)
        return self._inventories[backend, index]

    def _take_inventory(self, backend: str, device: int | None) -> Inventory:
        try:
            worker = self.built_in_worker(backend, device)
            return worker.call(SET_UP_SECONDS, KernelServer.inventory)
        except Unavailable as reason:
            return Inventory(str(reason))
        except CaseFailed as failure:
            return Inventory(f"{backend} failed to start ({failure}); check its driver")

    def run_command(
        self, command: Command, timeout: float, on_wait: Callable[[], None] | None = None
    ) -> Finished:
        if not (self._commands and self._commands.is_alive):
            self._commands = Worker(CommandServer(), self.shared, {}, ())
        usual = self.shared.on_wait
        self.shared.on_wait = on_wait or usual
        try:
            return self._commands.call(timeout, CommandServer.run, command)
        finally:
            self.shared.on_wait = usual

    def build(
        self,
        script: str,
        folder: Path,
        title: str = "the working tree",
        variables: Mapping[str, str] | None = None,
    ) -> Built:
        built = run_build(script, folder, title, variables or {}, self._observer, self.run_command)
        self.first_build = self.first_build or built
        return built

    def benchmarks(self, executable: Executable) -> list[Benchmark]:
        """Raises ValueError."""
        try:
            found, files = executables.list_benchmarks(executable, self.run_command)
        except CaseFailed as failure:
            raise ValueError(failure.message) from None
        own = (file for file in files if file == files[0] or file_versions.is_users(file))
        self.shared.loaded[executable.path] = {file: file_versions.digest(file) for file in own}
        return found

    def family(self, symbol: Symbol) -> Family:
        """Of a user's operation. Raises ValueError."""
        return _RemoteFamily(self, symbol)


class _RemoteFamily:
    def __init__(self, pool: Pool, symbol: Symbol) -> None:
        self._pool, self._symbol = pool, symbol
        self.outline = self._ask(JudgeServer.outline)

    def _ask(self, method: Callable[..., Result], *arguments: Any) -> Result:
        try:
            judge = self._pool.judge("cpu", None, self._symbol)
            return judge.call(SET_UP_SECONDS, method, self._symbol, *arguments)
        except CaseFailed as failure:
            cause = "" if failure.status == "error" else f"cannot load {self._symbol.name}: "
            raise ValueError(cause + failure.message) from None

    def read(self, param: str, text: str) -> Value:
        return self._ask(JudgeServer.read_param, param, text)

    def spec(self, params: Mapping[str, Value]) -> OperationSpec:
        if isinstance(found := self._ask(JudgeServer.spec, params), BadSize):
            raise found
        return found

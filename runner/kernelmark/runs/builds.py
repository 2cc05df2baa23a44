"""The build stage: a run's source files are compiled, side by side, before anything is timed."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from kernelmark.build import calls
from kernelmark.build.cache import Product
from kernelmark.build.compiler import Compiler
from kernelmark.model.case import Device, Group
from kernelmark.model.checkout import Checkout
from kernelmark.model.errors import CaseFailed, Unavailable
from kernelmark.model.kernel import Kernel, UserSource
from kernelmark.system import machine
from kernelmark.worker.file_versions import changed_message
from kernelmark.worker.loading import Compiled
from kernelmark.worker.pool import Pool, variables_for


class _Job(NamedTuple):
    source: UserSource
    backend: str
    device: Device | None
    checkout: Checkout | None
    wrapper: str | None  # The source that makes a kernel of its `call`.

    @classmethod
    def of(cls, kernel: Kernel, group: Group) -> _Job | None:
        if not isinstance(source := kernel.code, UserSource):
            return None
        wrapper = calls.wrapper_text(source, group.op.signature) if source.call else None
        return cls(source, group.backend, group.device, kernel.checkout, wrapper)


class Builds:
    def __init__(self, pool: Pool) -> None:
        self._pool = pool
        self._results: dict[_Job, Product | CaseFailed | Unavailable] = {}
        self._compilers: dict[tuple[str, Device | None, Checkout | None], Compiler] = {}

    def _compiler(self, backend: str, device: Device | None, checkout: Checkout | None) -> Compiler:
        if (key := (backend, device, checkout)) not in self._compilers:
            model = self._pool.inventory(backend, device).facts["model"]
            # With the device's variables, -arch=native sees that device alone.
            variables = variables_for(backend, self._pool.index(backend, device), checkout)
            self._compilers[key] = Compiler(machine.cpu_features() + model, variables)
        return self._compilers[key]

    def _build(self, job: _Job, compiler: Compiler) -> Product | CaseFailed | Unavailable:
        try:
            product = compiler.build(
                calls.wrapped(job.source, job.wrapper) if job.wrapper else job.source
            )
        except (CaseFailed, Unavailable) as error:
            return error
        except OSError as error:
            return CaseFailed("error", str(error))
        return product

    def run(self, groups: Iterable[Group], on_progress: Callable[[float], None]) -> None:
        wanted = (_Job.of(case.kernel, group) for group in groups for case in group.cases)
        jobs = list(dict.fromkeys(filter(None, wanted)))
        compilers = [self._compiler(*job[1:4]) for job in jobs]
        threads = ThreadPoolExecutor(machine.max_threads())
        try:
            for job, result in zip(jobs, threads.map(self._build, jobs, compilers), strict=True):
                self._results[job] = result
                on_progress(len(self._results) / len(jobs))
        finally:
            threads.shutdown(cancel_futures=True)
        self._keep_one_version()

    def _keep_one_version(self) -> None:
        """A file may have been saved between two builds that read it."""
        first: dict[str, str] = {}
        for job, result in self._results.items():
            read: Mapping[str, str] = result.files_read if isinstance(result, Product) else {}
            if changed := [
                file for file in read if first.setdefault(file, read[file]) != read[file]
            ]:
                self._results[job] = CaseFailed("error", changed_message(changed[0]))

    def products(self) -> list[Product]:
        return [result for result in self._results.values() if isinstance(result, Product)]

    def product(self, kernel: Kernel, group: Group) -> Product | None:
        """If it is a source file, and was built."""
        result = (job := _Job.of(kernel, group)) and self._results.get(job)
        return result if isinstance(result, Product) else None

    def compiled(self, kernel: Kernel, group: Group) -> Compiled:
        """Of a source file. Raises the build's own error."""
        job = _Job.of(kernel, group)
        assert job
        if not isinstance(result := self._results[job], Product):
            raise result.with_traceback(None)
        return Compiled(result.library, job.source.path.name)

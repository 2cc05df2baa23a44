"""The build stage: a run's source files are compiled, side by side, before anything is timed."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from kernelmark.build import calls
from kernelmark.build.cache import Product
from kernelmark.build.compiler import Compiler
from kernelmark.model.case import Device, Group
from kernelmark.model.errors import CaseFailed, Unavailable
from kernelmark.model.kernel import UserSource
from kernelmark.runs.revision import Revision
from kernelmark.system import machine
from kernelmark.worker.file_versions import changed_message
from kernelmark.worker.loading import Compiled
from kernelmark.worker.pool import Pool, variables_for


class _Job(NamedTuple):
    source: UserSource
    backend: str
    device: Device | None
    is_earlier: bool
    wrapper: str | None  # The source that makes a kernel of its `call`.

    @classmethod
    def of(cls, source: UserSource, group: Group, is_earlier: bool) -> _Job:
        wrapper = calls.wrapper_text(source, group.op.signature) if source.call else None
        return cls(source, group.backend, group.device, is_earlier, wrapper)


class Builds:
    def __init__(self, pool: Pool, revision: Revision | None) -> None:
        self._pool, self._revision = pool, revision
        self._results: dict[_Job, Product | CaseFailed | Unavailable] = {}
        self._compilers: dict[tuple[str, Device | None, bool], Compiler] = {}

    def _jobs(self, groups: Iterable[Group]) -> Iterable[_Job]:
        for group in groups:
            earlier = self._revision.cases(group).values() if self._revision else ()
            for cases, is_earlier in ((group.cases, False), (earlier, True)):
                for case in cases:
                    if isinstance(case.kernel.code, UserSource):
                        yield _Job.of(case.kernel.code, group, is_earlier)

    def _compiler(self, backend: str, device: Device | None, is_earlier: bool) -> Compiler:
        if (key := (backend, device, is_earlier)) not in self._compilers:
            model = self._pool.inventory(backend, device).facts["model"]
            # With the device's variables, -arch=native sees that device alone.
            variables = variables_for(backend, self._pool.index(backend, device))
            variables |= self._revision.variables if is_earlier and self._revision else {}
            self._compilers[key] = Compiler(machine.cpu_features() + model, variables)
        return self._compilers[key]

    def _build(self, job: _Job, compiler: Compiler) -> Product | CaseFailed | Unavailable:
        try:
            product = compiler.build(
                calls.wrapped(job.source, job.wrapper) if job.wrapper else job.source
            )
            if job.is_earlier and self._revision:
                self._revision.check_files_read(product.files_read)
        except (CaseFailed, Unavailable) as error:
            return error
        except OSError as error:
            return CaseFailed("error", str(error))
        return product

    def run(self, groups: Iterable[Group], on_progress: Callable[[float], None]) -> None:
        jobs = list(dict.fromkeys(self._jobs(groups)))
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

    def product(self, source: UserSource, group: Group) -> Product | None:
        """Of the working tree, if it was built."""
        result = self._results.get(_Job.of(source, group, is_earlier=False))
        return result if isinstance(result, Product) else None

    def compiled(self, source: UserSource, group: Group, is_earlier: bool) -> Compiled:
        """Raises the build's own error."""
        result = self._results[_Job.of(source, group, is_earlier)]
        if not isinstance(result, Product):
            raise result.with_traceback(None)
        return Compiled(result.library, source.path.name)

"""The build stage: a run's source files are compiled, side by side, before anything is timed."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from kernelmark.build import calls
from kernelmark.build.batches import Batches
from kernelmark.build.cache import Product
from kernelmark.build.compiler import Compiler
from kernelmark.model.case import Device, Group
from kernelmark.model.checkout import Checkout
from kernelmark.model.errors import CaseFailed, Unavailable
from kernelmark.model.kernel import Kernel, UserSource
from kernelmark.model.values import Value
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

    def with_defines(self, defines: Mapping[str, Value]) -> _Job:
        return self._replace(source=replace(self.source, defines=defines))


class Builds:
    def __init__(self, pool: Pool) -> None:
        self._pool = pool
        self._results: dict[_Job, Product | CaseFailed | Unavailable] = {}
        self._batched: dict[_Job, Product | CaseFailed | Unavailable] = {}
        self._batches: dict[_Job, Batches] = {}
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

    def run(
        self,
        groups: Iterable[Group],
        on_progress: Callable[[float], None],
        in_batches: bool = False,
    ) -> None:
        """A build `in_batches` is far quicker, but is only for a race among variants."""
        wanted = (_Job.of(case.kernel, group) for group in groups for case in group.cases)
        jobs = [job for job in dict.fromkeys(wanted) if job and job not in self._results]
        threads = ThreadPoolExecutor(machine.max_threads())
        try:
            if in_batches:
                self._run_batches([job for job in jobs if job not in self._batched], threads)
                jobs = [job for job in jobs if job not in self._batched]
            compilers = [self._compiler(*job[1:4]) for job in jobs]
            results = zip(jobs, threads.map(self._build, jobs, compilers), strict=True)
            for done, (job, result) in enumerate(results, start=1):
                self._results[job] = result
                on_progress(done / len(jobs))
        finally:
            threads.shutdown(cancel_futures=True)
        self._keep_one_version()

    def _run_batches(self, jobs: Sequence[_Job], threads: ThreadPoolExecutor) -> None:
        variants: dict[_Job, list[_Job]] = {}
        for job in jobs:
            variants.setdefault(job.with_defines({}), []).append(job)
        for entry, own in variants.items():
            # An ordinary build will say what is wrong with the file or the cache.
            with contextlib.suppress(OSError):
                if entry not in self._batches:
                    compiler = self._compiler(*entry[1:4])
                    self._batches[entry] = Batches(own[0].source, entry.wrapper, compiler)
                batches = self._batches[entry]
                split = batches.split([job.source.defines for job in own], machine.max_threads())
                for results in threads.map(batches.build, split):
                    self._batched |= {entry.with_defines(d): result for d, result in results}

    def _keep_one_version(self) -> None:
        """A file may have been saved between two builds that read it."""
        first: dict[str, str] = {}
        changes: dict[
            Path, list[str]
        ] = {}  # Once for each library, which a batch's variants share.
        for results in (self._batched, self._results):
            for job, result in results.items():
                if not isinstance(result, Product):
                    continue
                if result.library not in changes:
                    read = result.files_read.items()
                    changes[result.library] = [f for f, d in read if first.setdefault(f, d) != d]
                if changed := changes[result.library]:
                    results[job] = CaseFailed("error", changed_message(changed[0]))

    def products(self) -> list[Product]:
        results = (*self._results.values(), *self._batched.values())
        return list({r.library: r for r in results if isinstance(r, Product)}.values())

    def _result(self, job: _Job | None) -> Product | CaseFailed | Unavailable | None:
        return self._results.get(job) or self._batched.get(job) if job else None

    def product(self, kernel: Kernel, group: Group) -> Product | None:
        """If it is a source file, and was built."""
        result = self._result(_Job.of(kernel, group))
        return result if isinstance(result, Product) else None

    def has_failed(self, kernel: Kernel, group: Group) -> bool:
        return isinstance(self._result(_Job.of(kernel, group)), Exception)

    def compiled(self, kernel: Kernel, group: Group) -> Compiled:
        """Of a source file. Raises the build's own error."""
        result = self._result(job := _Job.of(kernel, group))
        assert job and result
        if not isinstance(result, Product):
            raise result.with_traceback(None)
        return Compiled(result.library, job.source.path.name, result.symbol or Compiled.symbol)

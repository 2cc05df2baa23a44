"""One case on its way through a group's stages: its contender, and what is known of it so far."""

from __future__ import annotations

import hashlib
from dataclasses import dataclass, field

from kernelmark.measure.kernel_contender import KernelContender
from kernelmark.model.case import Case
from kernelmark.model.errors import CaseFailed, Mismatch, Unavailable
from kernelmark.model.kernel import UserFunction, UserSource
from kernelmark.model.signature import Signature
from kernelmark.runs.builds import Builds
from kernelmark.runs.outcome import Measurement, Repetition
from kernelmark.runs.revision import Revision
from kernelmark.system import installed, machine
from kernelmark.verify.judge import Accuracy
from kernelmark.worker.group_workers import GroupWorkers, Home
from kernelmark.worker.kernel_server import Called, Isolation
from kernelmark.worker.pool import libraries_for

# Users' code may be slow at first in ways that ours is known not to be, and Python's for longer.
_USUAL_WARMUP = {UserFunction: 0.2, UserSource: 0.02}


def _home(case: Case, signature: Signature, revision: Revision | None) -> Home:
    """The variants of one entry share a process, as the built-in kernels do."""
    kernel, code = case.kernel, case.kernel.code
    libraries = libraries_for(code, signature)
    if not kernel.is_users:
        return Home(libraries=libraries)
    # These caches go by a name that the user chooses, which two kernels may share.
    place = code.symbol if isinstance(code, UserFunction) else kernel.file
    own = installed.cache_folder() / "jit" / hashlib.sha256(repr(place).encode()).hexdigest()[:16]
    variables = {"TORCH_EXTENSIONS_DIR": str(own / "torch"), "NUMBA_CACHE_DIR": str(own / "numba")}
    trees = (revision.root, revision.copy) if revision else None
    isolation = Isolation(case.threads, variables, trees)
    return Home((kernel.name, case.threads, bool(revision)), isolation, libraries)


@dataclass(eq=False)
class CaseRun:
    case: Case
    contender: KernelContender
    workers: GroupWorkers
    accuracy: Accuracy = field(default_factory=Accuracy)
    repetitions: list[Repetition] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    last_call: Called | None = None

    @classmethod
    def of(
        cls, case: Case, workers: GroupWorkers, builds: Builds, revision: Revision | None = None
    ) -> CaseRun:
        """With `revision`, the case is of that side. Raises the error of a failed build."""
        group, code = workers.group, case.kernel.code
        warmup = group.settings.warmup
        if warmup is None:
            warmup = _USUAL_WARMUP.get(type(code), 0.0)
        if isinstance(code, UserSource):
            compiled = builds.compiled(code, group, is_earlier=bool(revision))
        loadable = compiled if isinstance(code, UserSource) else code
        home = _home(case, group.op.signature, revision)
        contender = KernelContender(workers, home, loadable, case.threads, warmup)
        return cls(case, contender, workers)

    @property
    def is_passing(self) -> bool:
        return not self.contender.error

    def check(self, poison: int, dataset: str | None = None) -> None:
        """Calls the kernel once, and has the judge look at what it did."""
        try:
            self.last_call = self.contender.call(poison)
            accuracy = self.workers.judge(self.case.kernel.rounding, poison)
        except (CaseFailed, Unavailable) as error:
            is_wrong = dataset and isinstance(error, Mismatch)
            self.contender.error = Mismatch(f"on {dataset}: {error}") if is_wrong else error
            return
        if not dataset:
            self.accuracy = self.accuracy.worst(accuracy)
            tolerance, error_found = self.workers.group.settings.tolerance, accuracy.relative_error
            if tolerance is not None and error_found > tolerance:
                message = f"relative error {error_found:.3g} is above the tolerance"
                self.contender.error = Mismatch(message)

    def measurement(self) -> Measurement:
        notes = [self.last_call.note] if self.last_call and self.last_call.note else []
        if self.case.threads > machine.max_threads():
            notes.append(f"more threads than the {machine.max_threads()} CPUs")
        return Measurement(
            self.case.name,
            self.workers.ring.cache,
            self.repetitions,
            self.accuracy.relative_error if self.workers.group.op.is_verified else None,
            self.accuracy.inaccurate,
            notes,
            self.warnings,
        )

"""One case on its way through a group's stages: its contender, and what is known of it so far."""

from __future__ import annotations

import contextlib
from dataclasses import dataclass, field, replace

from kernelmark.measure.kernel_contender import KernelContender
from kernelmark.model.case import Case
from kernelmark.model.errors import CaseFailed, Mismatch, Unavailable
from kernelmark.model.kernel import Benchmark, Peer, UserFunction, UserSource
from kernelmark.report.explanation import Explanation
from kernelmark.runs.builds import Builds
from kernelmark.runs.outcome import Measurement, Repetition
from kernelmark.system import machine
from kernelmark.verify import guards
from kernelmark.verify.judge import Accuracy
from kernelmark.verify.verifier import POISON_AFTER
from kernelmark.worker.group_workers import GroupWorkers, home_of
from kernelmark.worker.judge_server import OtherDataset
from kernelmark.worker.kernel_server import Called

# Users' code may be slow at first in ways that ours is known not to be, and Python's for longer.
_USUAL_WARMUP = {UserFunction: 0.2, UserSource: 0.02}
_PROVES_NOTHING = (
    "zeros, a constant or the input would pass this check too, so nothing is verified; give inputs "
    "on which the result is not mere rounding noise, or a tighter bound"
)


@dataclass(eq=False)
class CaseRun:
    case: Case
    contender: KernelContender
    workers: GroupWorkers
    accuracy: Accuracy = field(default_factory=lambda: Accuracy(is_proof=False))
    repetitions: list[Repetition] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    last_call: Called | None = None
    explanation: Explanation | None = None
    passes_set_tolerance: bool | None = None
    _is_in_place: bool = False

    @classmethod
    def of(cls, case: Case, workers: GroupWorkers, builds: Builds) -> CaseRun:
        """Raises the error of a failed build."""
        group, code = workers.group, case.kernel.code
        warmup = group.settings.warmup
        if warmup is None:
            warmup = _USUAL_WARMUP.get(type(code), 0.0)
        assert not isinstance(code, Benchmark)
        loadable = builds.compiled(case.kernel, group) if isinstance(code, UserSource) else code
        home = home_of(case, group.op.signature)
        contender = KernelContender(workers, home, loadable, case.threads, warmup)
        contender.overwrite(case.kernel.in_place)
        contender.timeout = min(contender.timeout, case.timeout or contender.timeout)
        return cls(case, contender, workers)

    @property
    def is_passing(self) -> bool:
        return not self.contender.error

    @property
    def is_spot_checked(self) -> bool:
        return self.case.kernel.is_users and self.workers.group.op.is_verified

    def check(self, poison: int, other: OtherDataset | None = None) -> None:
        """Calls the kernel once, and has the judge look at what it did."""
        try:
            self.last_call = self.contender.call(poison)
            if self.workers.group.op.is_problem and self.passes_set_tolerance is None:
                self.passes_set_tolerance = self.workers.passes_set_tolerance()
            accuracy = self.workers.judge(
                self.case.kernel.rounding, poison, self.last_call.snapshot
            )
        except (CaseFailed, Unavailable) as error:
            if self._turns_out_to_work_in_place(error):
                self.check(poison, other)
            else:
                self.contender.error = error
            return
        tolerance, error_found = self.workers.group.settings.tolerance, accuracy.relative_error
        if other:
            # The row's error is that of the data that it was timed on.
            counts = accuracy.bits_lost > 0 or (other.shows_accuracy and accuracy.inaccurate)
            accuracy = replace(accuracy, relative_error=0.0, inaccurate=counts)
        elif tolerance is not None and error_found > tolerance:
            self.contender.error = Mismatch(
                f"relative error {error_found:.3g} is above the tolerance"
            )
        self.accuracy = self.accuracy.worst(accuracy)

    def spot_check(self, seconds: float) -> None:
        """Checks calls in the midst of the timing, of which only some may be wrong.

        Raises CaseFailed.
        """
        called = self.contender.call_repeatedly(POISON_AFTER, seconds)
        self.workers.judge_outputs(self.case.kernel.rounding, POISON_AFTER, called.snapshot)

    def _turns_out_to_work_in_place(self, error: Exception) -> bool:
        """Against a reference function, a kernel may change an input and return it.

        That may show only on a later dataset, as with a ReLU that is timed on positive data.
        """
        op, name = self.workers.group.op, self.last_call and self.last_call.returned_input
        if self._is_in_place or not (op.definition and name and str(error) == guards.CHANGED_INPUT):
            return False
        with contextlib.suppress(ValueError):
            op.signature.overwriting(name)
            self.contender.overwrite(name)
            self._is_in_place = True
            return True
        return False

    def _bytes_moved(self) -> int:
        signature = self.workers.group.op.signature
        prepared = self.last_call.bytes_read if self.last_call else 0
        return min(signature.bytes_read, prepared or signature.bytes_read) + signature.bytes_written

    def _call_cost(self) -> float:
        backend, is_on_host = self.workers.backend, self.last_call and self.last_call.is_on_host
        is_python = is_on_host and isinstance(self.case.kernel.code, Peer | UserFunction)
        return backend.python_call_seconds if is_python else backend.call_seconds

    def note_math_libraries(self) -> None:
        """Once in a run for each kernel, since looking takes some milliseconds."""
        kernel, known = self.case.kernel, self.workers.pool.math_libraries
        if (key := kernel.place or kernel.name) not in known:
            with contextlib.suppress(CaseFailed, Unavailable):
                known[key] = self.contender.math_libraries()

    def measurement(self) -> Measurement:
        notes = [self.last_call.note] if self.last_call and self.last_call.note else []
        notes += self.notes
        if self.case.kernel.is_reference and self.workers.group.op.signature.defaults_to_tf32:
            notes.append("in float32, where torch's defaults would have used TF32")
        if self.case.threads > machine.max_threads():
            notes.append(f"more threads than the {machine.max_threads()} CPUs")
        accuracy, is_verified = self.accuracy, self.workers.group.op.is_verified
        warnings = self.warnings + [_PROVES_NOTHING] * (is_verified and not accuracy.is_proof)
        proven = accuracy if is_verified and accuracy.is_proof else None
        cache = self.workers.ring.cache
        return Measurement(
            self.case.name,
            cache,
            self._bytes_moved(),
            self.repetitions,
            proven,
            notes,
            warnings,
            passes_set_tolerance=self.passes_set_tolerance,
            call_cost=self._call_cost(),
            explanation=self.explanation,
        )

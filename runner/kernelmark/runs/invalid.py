"""Variants that cannot run at all. Most spaces have some, so they are no failure."""

import re
from collections.abc import Collection

from kernelmark.model.case import Case, Group
from kernelmark.model.errors import CaseFailed
from kernelmark.report.model import Skip
from kernelmark.report.searches import INVALID
from kernelmark.runs.builds import Builds
from kernelmark.runs.outcome import Outcome

_REFUSAL = re.compile(
    # Python's own "unsupported operand" is a bug in the kernel.
    r"unsupported(?! operand| format)|NotImplementedError"
    # Triton.
    r"|OutOfResources|CompilationError|CompileTimeAssertionFailure|PTXASError"
    # CUDA and HIP. A launch that asks for too much shared memory has an "invalid argument".
    r"|too many resources requested|invalid configuration argument|(?-i:invalid argument)$"
    r"|LAUNCH_OUT_OF_RESOURCES|CompileException|out of memory|OutOfMemoryError",
    re.IGNORECASE,
)
_COMPILER_ERROR = re.compile(r"\berror\b(?!:? ld returned)|undefined reference", re.IGNORECASE)


def why_invalid(error: CaseFailed, is_built: bool) -> str | None:
    """The line that says so, if the variant does not compile, does not fit or is unsupported."""
    # Tracebacks and compilers indent the source that they quote.
    lines = [line for line in error.message.splitlines() if not line.startswith(" ")]
    if not is_built:
        return next(filter(_COMPILER_ERROR.search, lines), error.message)
    return next(filter(_REFUSAL.search, lines), None) if error.status == "error" else None


def as_skip(case: Case, cause: str) -> Skip:
    return Skip(case.name, case.kernel.name, INVALID + cause)


def excuse_invalid(
    group: Group, outcome: Outcome, builds: Builds, passed: Collection[str], kept: Collection[str]
) -> None:
    """Turns their failures into skips, if another variant of the entry has passed.

    `passed` names the kernels that have done so already, and `kept` the cases that must still fail.
    """
    cases = {case.name: case for case in group.cases}
    working = {*passed, *(cases[found.name].kernel.name for found in outcome.measurements)}
    for failure in list(outcome.failed):
        case = cases[failure.name]
        if failure.defines and failure.kernel in working and failure.name not in kept:
            error = CaseFailed(failure.status, failure.message)
            if cause := why_invalid(error, not builds.has_failed(case.kernel, group)):
                outcome.failed.remove(failure)
                outcome.skipped.append(as_skip(case, cause))

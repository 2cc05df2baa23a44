"""Deciding which results of an earlier report still hold."""

import hashlib
from collections.abc import Callable, Sequence
from pathlib import Path

from kernelmark.model.case import Group
from kernelmark.model.kernel import UserFunction, UserSource
from kernelmark.report.model import Report

_MACHINE = ("host_name", "num_cpus", "library_version", "cpu_instruction_set")


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


def digests(groups: Sequence[Group], read: Callable[[Path], bytes]) -> dict[str, object]:
    """For a report's context. They hold no path, so a checkout may move."""
    suite, kernels = hashlib.sha256(), {}
    for group in groups:
        suite.update(repr((group.op.name, group.settings)).encode())
        for case in group.cases:
            kernel = case.kernel
            suite.update(repr((case.name, case.baseline, kernel.rounding)).encode())
            if kernel.is_users and (key := kernel.key_in(group.suite)) not in kernels:
                code = kernel.code
                assert isinstance(code, UserFunction | UserSource)
                detail = code.flags if isinstance(code, UserSource) else code.symbol.name
                content = read(kernel.file) if kernel.file else b""
                kernels[key] = _digest(repr(detail).encode() + content)
    return {"suite_digest": suite.hexdigest()[:16], "kernel_digests": kernels}


def _check_origin(earlier: Report, report: Report, groups: Sequence[Group]) -> None:
    then, now = earlier.context, report.context
    if "kernelmark_format" not in then:
        raise ValueError("was not written by kernelmark")
    for key in (*_MACHINE, *(key for key in now if key.endswith("_model"))):
        if then.get(key, now.get(key)) != now.get(key):
            raise ValueError(
                f"is from another machine or version: its {key} is {then[key]!r}, "
                f"not {now.get(key)!r}"
            )
    if earlier.is_dry_run != report.is_dry_run:
        raise ValueError(f"is {'' if earlier.is_dry_run else 'not '}of a dry run, unlike this one")
    if "against" in then and "against" not in now:
        raise ValueError(f"was made with --against {then['against']}; give that again")
    names = {case.name for group in groups for case in group.cases}
    theirs = [*(row.run_name for row in earlier.benchmarks), *(f.name for f in earlier.failed)]
    if stray := next((name for name in theirs if name not in names), None):
        raise ValueError(f"is from another suite, which had the case {stray}")
    if then.get("suite_digest") != now["suite_digest"]:
        raise ValueError("is from another suite, or from this one with other settings or flags")


def carry_over(earlier: Report, report: Report, groups: Sequence[Group]) -> set[str]:
    """Copies results into `report`, and returns their names. Raises ValueError with the reason.

    Those of a kernel that has been edited since are left behind, to be run again.
    """
    _check_origin(earlier, report, groups)
    then, now = earlier.context.get("kernel_digests", {}), report.context["kernel_digests"]
    edited = {key for key, digest in now.items() if then.get(key) != digest}
    stale = {
        c.name for group in groups for c in group.cases if c.kernel.key_in(group.suite) in edited
    }
    if "against" in report.context:
        # They take turns with the revision, whose samples no report keeps.
        stale |= {case.name for group in groups for case in group.cases if case.kernel.is_users}
    # A speed-up over an edited baseline is stale too.
    stale |= {row.run_name for row in earlier.benchmarks if row.baseline in stale}
    report.benchmarks = [row for row in earlier.benchmarks if row.run_name not in stale]
    report.failed = [failure for failure in earlier.failed if failure.name not in stale]
    done = {*(row.run_name for row in report.benchmarks), *(f.name for f in report.failed)}
    report.skipped = [skip for skip in report.skipped if skip.name not in done]
    report.context = earlier.context | report.context
    return done

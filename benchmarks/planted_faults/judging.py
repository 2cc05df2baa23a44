"""Judging kernels as a run does, but in this process, and also through `kernelmark.bench`."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import numpy as np
import torch

import kernelmark
from kernelmark.model.definition import Definition
from kernelmark.model.errors import Mismatch, Unavailable
from kernelmark.ops import libraries
from kernelmark.ops.compute import Compute
from kernelmark.ops.reference import Reference, ReferenceOperation, describing
from kernelmark.ops.reference.arguments import Arguments
from kernelmark.ops.reference_runs import AS_WRITTEN
from kernelmark.verify.judge import Accuracy, Judge

from .problem import Problem, map_floats

OUTCOMES = ("wrong", "inaccurate", "unverified", "accurate")


@dataclass
class Finding:
    accuracy: Accuracy = field(default_factory=lambda: Accuracy(is_proof=False))
    mismatch: str | None = None
    changes_output: bool = False
    fails_allclose: bool = False

    @property
    def outcome(self) -> str:
        if self.mismatch:
            return "wrong"
        if not self.accuracy.is_proof:
            return "unverified"
        return "inaccurate" if self.accuracy.inaccurate else "accurate"


def _differ(a: torch.Tensor, b: torch.Tensor) -> bool:
    return not bool(((a == b) | ((a != a) & (b != b))).all())


def judge(problem: Problem, kernels: Mapping[str, Callable], seed: int) -> dict[str, Finding]:
    given, compute = problem.inputs(seed), Compute(seed=seed)
    definition = Definition(None, "torch", {}, None, False, True, problem.name, problem.name)
    reference = Reference(problem.reference, definition, Arguments.of(given, problem.reference))
    signature = describing.describe(reference, {}, compute)
    usual = ReferenceOperation(reference, signature, {})
    findings = {name: Finding() for name in kernels}

    # A draw of our own counts too, so that a gap in the runner's datasets cannot hide a fault.
    signed = map_floats(torch.randn_like, given)
    expected, expected_signed = problem.reference(*given), problem.reference(*signed)
    tolerance = 1e-2 if expected.dtype in (torch.float16, torch.bfloat16) else 1e-4
    for name, kernel in kernels.items():
        findings[name].fails_allclose = not torch.allclose(
            expected, kernel(*given), tolerance, tolerance
        )
        findings[name].changes_output = _differ(kernel(*signed), expected_signed)

    for op in (usual, *usual.other_datasets().values()):
        inputs = [np.empty(tensor.shape, tensor.dtype) for tensor in signature.inputs.values()]
        try:
            op.fill(inputs, compute)
        except Unavailable:
            continue
        check, expected = Judge(op, inputs, compute), reference.call(inputs, AS_WRITTEN, False)[0]
        for name, finding in findings.items():
            if finding.mismatch:
                continue
            kernel = Reference(kernels[name], definition, reference.arguments)
            result = kernel.call(inputs, AS_WRITTEN, False)[0]
            finding.changes_output |= _differ(result, expected)
            try:
                accuracy = check([libraries.as_array(np, result)], AS_WRITTEN)
                finding.accuracy = finding.accuracy.worst(accuracy)
            except Mismatch as mismatch:
                finding.mismatch = f"on {op.dataset_name}: {mismatch}"
    return findings


def through_bench(problem: Problem, kernels: Mapping[str, Callable], seed: int) -> dict[str, str]:
    """Each kernel's outcome, from a whole run with its worker processes."""
    names = {f"kernel{number}": name for number, name in enumerate(kernels)}
    report = kernelmark.bench(
        {key: kernels[name] for key, name in names.items()},
        reference=problem.reference,
        args=problem.inputs(seed),
        name="planted",
        check=False,
        seed=seed,
        min_time="1ms",
        max_time="2ms",
        warmup="1ms",
    ).report
    found = {failure["kernel"]: failure["status"] for failure in report["failed"]}
    for row in report["benchmarks"]:
        verified = "inaccurate" if row["inaccurate"] else "accurate"
        found[row["kernel"]] = "unverified" if row["relative_error"] is None else verified
    return {name: found.get(key, "skipped") for key, name in names.items()}

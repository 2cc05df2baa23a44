import msgspec
import pytest

from kernelmark.report.model import Failure, Report, Row, Skip
from kernelmark.report.scores import scores_of


def row(name, speedup, low=None, **fields):
    suite, kernel = name.split("/")[:2]
    required = {field.name: None for field in msgspec.structs.fields(Row) if field.required}
    own = {"name": name, "run_name": name, "suite": suite, "kernel": kernel, "repetitions": 1}
    own |= {"speedup": speedup, "speedup_low": low or speedup, "relative_error": 0.0}
    own |= {
        "verdict": "faster" if (low or speedup) > 1 else "slower",
        "limit_fraction": speedup / 8,
    }
    return Row(**required | own | fields)


def test_a_candidate_is_scored_over_all_its_workloads():
    rows = [
        row("a/reference", 1),
        *(row(f"a/mixed/n:{n}", speedup) for n, speedup in enumerate((18, 0.5))),
        row("a/lucky", 1.01, 0.9),
        row("a/slow", 1 / 3.03),
        row("a/half_right/n:0", 9, passes_set_tolerance=True),
        row("b/sloppy", 9, inaccurate=True),
        row("b/unproven", 9, relative_error=None),
    ]
    failed = [
        Failure("a/half_right/n:1", "half_right", "wrong", "", 1, {}, passes_set_tolerance=True),
        Failure("b/typo", "typo", "error", "", 1, {}, built=False),
        Failure("c/any", "any", "error", "not checked, because", 1, {}),
    ]
    report = Report({"problem_set": "KernelBench"}, rows, failed, [Skip("b/gpu", "gpu", "")])
    assert msgspec.to_builtins(scores_of(report)) == {
        **{"problems": 3, "candidates": 8, "built": 6, "right": 3, "faster": 1},
        **{"inaccurate": 1, "unverified": 1, "not_checked": 1, "skipped": 1},
        "pass_set_tolerance": 1,
        "fast_p": {"0": 3 / 8, "1": 2 / 8, "2": 1 / 8},
        "geometric_mean_speedup": pytest.approx(1),
        "median_limit_fraction": pytest.approx(1.01 / 8),
        "problems_ignoring_input": [],
    }
    assert scores_of(Report({}, rows)) is None

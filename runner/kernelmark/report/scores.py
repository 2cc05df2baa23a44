"""The summary of `bench eval`, worked out from a report's rows alone."""

import statistics
from collections import Counter
from collections.abc import Sequence

from msgspec.structs import replace

from kernelmark.model.definition import IGNORES_INPUT, REFERENCE_ROW
from kernelmark.model.errors import NOT_CHECKED
from kernelmark.report.model import Failure, Report, Row, Scores

# Keys of the context.
PROBLEM_SET, UNANSWERED = "problem_set", "problems_without_candidates"

_THRESHOLDS = (0, 1, 2)
# A candidate with several workloads has the first of these that any of them has.
_OUTCOMES = ("not_built", "failed", "not_checked", "inaccurate", "unverified", "right")

Result = Row | Failure


def _problem(case_name: str) -> str:
    return case_name.partition("/")[0]


def _outcome(result: Result) -> str:
    if isinstance(result, Failure):
        if result.built is False:
            return "not_built"
        return "not_checked" if result.message.startswith(NOT_CHECKED) else "failed"
    if result.inaccurate:
        return "inaccurate"
    return "unverified" if result.relative_error is None else "right"


def _mean(numbers: Sequence[float | None]) -> float | None:
    """Geometric, and only if none is missing."""
    known = [number for number in numbers if number]
    return statistics.geometric_mean(known) if known and len(known) == len(numbers) else None


def _is_faster(rows: Sequence[Row]) -> bool:
    is_sure = (_mean([row.speedup_low for row in rows]) or 0) > 1
    return is_sure and any(row.verdict == "faster" for row in rows)


def scores_of(report: Report) -> Scores | None:
    """None unless it is of a problem set."""
    if PROBLEM_SET not in report.context:
        return None
    results: list[Result] = [*report.headlines(), *report.failed]
    candidates: dict[tuple[str, str], list[Result]] = {}
    for result in results:
        if result.kernel != REFERENCE_ROW:
            candidates.setdefault((_problem(result.case_name), result.kernel), []).append(result)
    skipped = {(_problem(s.name), s.kernel) for s in report.skipped if s.kernel != REFERENCE_ROW}
    outcomes = {k: min(map(_outcome, own), key=_OUTCOMES.index) for k, own in candidates.items()}
    counts, total = Counter(outcomes.values()), len(candidates)
    right = [
        [row for row in candidates[key] if isinstance(row, Row)]
        for key, outcome in outcomes.items()
        if outcome == "right"
    ]
    speedups = [mean for rows in right if (mean := _mean([row.speedup for row in rows]))]
    shares = [mean for rows in right if (mean := _mean([row.limit_fraction for row in rows]))]
    beyond = {p: sum(speedup > p for speedup in speedups) if p else len(right) for p in _THRESHOLDS}
    thresholds = _THRESHOLDS[:1] if report.is_dry_run else _THRESHOLDS
    return Scores(
        problems=len({problem for problem, _ in candidates}),
        candidates=total,
        built=total - counts["not_built"] - counts["not_checked"],
        right=len(right),
        faster=sum(map(_is_faster, right)),
        inaccurate=counts["inaccurate"],
        unverified=counts["unverified"],
        not_checked=counts["not_checked"],
        skipped=len(skipped - candidates.keys()),
        pass_set_tolerance=sum(
            all(result.passes_set_tolerance is True for result in own)
            for own in candidates.values()
        ),
        fast_p={str(p): beyond[p] / total for p in thresholds if total},
        geometric_mean_speedup=_mean(speedups),
        median_limit_fraction=statistics.median(shares) if shares else None,
        problems_ignoring_input=sorted(
            {row.suite for row in report.headlines() if IGNORES_INPUT in row.warnings}
        ),
    )


def with_scores(report: Report) -> Report:
    """For those who read its JSON. Views work them out afresh."""
    return replace(report, scores=scores) if (scores := scores_of(report)) else report

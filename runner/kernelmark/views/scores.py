"""The summary of `bench eval` as a table."""

from kernelmark.report.model import Report
from kernelmark.report.scores import PROBLEM_SET, UNANSWERED, scores_of
from kernelmark.views import units
from kernelmark.views.sheets import Cell, Line, Sheet


def score_sheets(report: Report) -> list[Sheet]:
    """One, if the report is of a problem set."""
    if not (scores := scores_of(report)) or not scores.candidates:
        return []
    total, name = scores.candidates, str(report.context[PROBLEM_SET])
    subtitle = f"{units.count(total, 'candidate')} for {units.count(scores.problems, 'problem')}"
    sheet = Sheet(name, subtitle, ("Score", "Candidates", "Value"))

    def add(label: str, count: int | None, value: str) -> None:
        sheet.lines.append(
            Line([Cell(label), Cell("" if count is None else str(count)), Cell(value)])
        )

    def tally(label: str, count: int) -> None:
        add(label, count, f"{count / total:.0%}")

    tally("Built", scores.built)
    tally("Right", scores.right)
    if not report.is_dry_run:
        tally("Right and clearly faster", scores.faster)
    others = {
        "Inaccurate": scores.inaccurate,
        "Unverified": scores.unverified,
        "Not checked": scores.not_checked,
    }
    for label in filter(others.get, others):
        tally(label, others[label])
    tally("Pass the set's own tolerance", scores.pass_set_tolerance)
    for threshold, share in scores.fast_p.items():
        add(f"fast_{threshold}", round(share * total), f"{share:.3f}")
    if speedup := scores.geometric_mean_speedup:
        add("Speed-up, geometric mean", None, units.factor(speedup))
    if fraction := scores.median_limit_fraction:
        add("Share of the limit, median", None, units.percent(fraction))
    sheet.legend = ["fast_p: right, and over p times as fast as the reference"]
    if scores.skipped:
        text = f"Left out: {units.count(scores.skipped, 'candidate')} that cannot run here"
        sheet.remarks.append((text, "doubtful"))
    if unanswered := report.context.get(UNANSWERED):
        text = f"Left out: {units.count(unanswered, 'problem')} with no candidate"
        sheet.remarks.append((text, "doubtful"))
    if names := scores.problems_ignoring_input:
        text = f"The output hardly depends on the input in {', '.join(names)}"
        sheet.remarks.append((text, "doubtful"))
    return [sheet]

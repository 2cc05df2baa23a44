"""What a view shows: reports, and comparisons of them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from kernelmark.report.model import Comparison, Report, Row, sections_of
from kernelmark.report.saved import compare_saved
from kernelmark.views import sheets
from kernelmark.views.changes import comparison_sheet
from kernelmark.views.explanations import explanation_sheets
from kernelmark.views.history import history_sheets
from kernelmark.views.scores import score_sheets
from kernelmark.views.searches import search_sheets
from kernelmark.views.sheets import Sheet


@dataclass(frozen=True)
class Document:
    reports: Sequence[tuple[str, Report]]  # Each with its title.
    comparisons: Sequence[Comparison]
    time_unit: str | None = None  # None for whichever suits each time.

    @classmethod
    def of(cls, reports: Sequence[tuple[str, Report]], time_unit: str | None = None) -> Document:
        """With any comparisons that they hold, and one of each later report with the first."""
        timed = [titled for titled in reports if not titled[1].is_dry_run]
        comparisons = [report.comparison for _, report in reports if report.comparison]
        across = (compare_saved(timed[0], later) for later in timed[1:])
        comparisons += [comparison for comparison in across if comparison.geometric_mean]
        return cls(reports, comparisons, time_unit)

    def tagged_rows(self) -> list[tuple[str, Row]]:
        """Each case's row, with its report's tag if there are several."""
        return [
            (tag, row)
            for tag, (_, report) in zip(self.tags(), self.reports, strict=True)
            for row in report.headlines()
        ]

    def tags(self) -> list[str]:
        count = len(self.reports)
        return (
            [""]
            if count == 1
            else [chr(ord("A") + n) if n < 26 else f"R{n + 1}" for n in range(count)]
        )

    def result_sheets(self) -> Iterator[Sheet]:
        if len(self.reports) == 1:
            report = self.reports[0][1]
            for section in sections_of(report.headlines()):
                yield sheets.section_sheet(section, self.time_unit, report.is_dry_run)
                yield from explanation_sheets(section.rows)
            return
        rows = self.tagged_rows()
        tag_of = {id(row): tag for tag, row in rows}
        for section in sections_of(row for _, row in rows):
            tags = [tag_of[id(row)] for row in section.rows]
            yield sheets.side_by_side_sheet(section, tags, self.time_unit)

    def comparison_sheets(self) -> list[Sheet]:
        return [comparison_sheet(comparison, self.time_unit) for comparison in self.comparisons]

    def summaries(self) -> list[Sheet]:
        return [
            sheet
            for tag, (title, report) in zip(self.tags(), self.reports, strict=True)
            for sheet in (
                sheets.summary_sheet(f"{tag}: {title}" if tag else title, report),
                *score_sheets(report),
                *history_sheets(report),
                *search_sheets(report, self.time_unit),
            )
        ]

"""One line for each row, failure and skip, with Google Benchmark's columns first."""

import csv
import io
from collections.abc import Iterator, Mapping, Sequence

import msgspec

from kernelmark.report.model import Change, Report, Row, Step
from kernelmark.views import units
from kernelmark.views.document import Document

_GOOGLE_COLUMNS = (
    *("name", "iterations", "real_time", "cpu_time", "time_unit", "bytes_per_second"),
    *("items_per_second", "label", "error_occurred", "error_message"),
)
_LEFT_OUT = (
    *("params", "counters", "defines", "family_index", "per_family_instance_index"),
    *("loaded", "explanation"),
)
_FORMULA_STARTS = ("=", "+", "-", "@")


def _field(value: object) -> object:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, list):
        value = "; ".join(value)
    if not isinstance(value, str):
        return value
    text = units.printable(value)
    # A spreadsheet would run it as a formula.
    return f"'{text}" if text.lstrip().startswith(_FORMULA_STARTS) else text


def as_csv(columns: Sequence[str], records: Sequence[Mapping[str, object]]) -> str:
    writer = csv.writer(buffer := io.StringIO())
    writer.writerow(map(_field, columns))
    writer.writerows([_field(record.get(column)) for column in columns] for record in records)
    return buffer.getvalue()


def _records(report: Report, unit: str) -> Iterator[dict[str, object]]:
    for row in report.benchmarks:
        params = {f"params.{name}": value for name, value in row.params.items()}
        counters = {f"counters.{name}": value for name, value in (row.counters or {}).items()}
        yield msgspec.to_builtins(row.in_unit(unit)) | params | counters | {"status": "passed"}
    # With no time, so that none can be read as a speed-up.
    for failure in report.failed:
        fields = msgspec.to_builtins(failure)
        yield fields | {"error_occurred": True, "error_message": failure.message}
    for skip in report.skipped:
        yield msgspec.to_builtins(skip) | {"status": "skipped", "skip_message": skip.message}


def _history(steps: Sequence[Step]) -> str:
    """A line for each case of each commit, or one for a commit that was stepped over."""
    records = [
        msgspec.to_builtins(change) | {"commit": step.commit, "subject": step.subject}
        for step in steps
        for change in (
            step.comparison.cases
            if step.comparison
            else [Change(name="", status="skipped", message=step.message)]
        )
    ]
    return as_csv((*Change.__struct_fields__, "commit", "subject"), records)


def render(document: Document) -> str:
    if not document.reports:
        changes = document.comparisons[0].cases
        return as_csv(Change.__struct_fields__, list(map(msgspec.to_builtins, changes)))
    if steps := [step for _, report in document.reports for step in report.history or ()]:
        return _history(steps)
    records = [
        record | {"report": title}
        for title, report in document.reports
        for record in _records(report, document.time_unit or "ns")
    ]
    columns = dict.fromkeys(
        (
            *_GOOGLE_COLUMNS,
            *("status", "skip_message"),
            *["report"] * (len(document.reports) > 1),
            *(name for name in Row.__struct_fields__ if name not in _LEFT_OUT),
            *(
                name
                for record in records
                for name in record
                if name.startswith(("params.", "counters."))
            ),
        )
    )
    return as_csv(list(columns), records)

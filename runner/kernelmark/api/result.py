"""What `kernelmark.bench` and `kernelmark.evaluate` return."""

from __future__ import annotations

import io
from typing import TYPE_CHECKING, Any

import msgspec

from kernelmark.report.model import Report

if TYPE_CHECKING:
    from kernelmark.views.document import Document


class Result:
    """It prints as the table, and shows as one in Jupyter."""

    def __init__(self, report: dict[str, Any]) -> None:
        self.report = report  # What `kernelmark.run` returns.

    @property
    def scores(self) -> dict[str, Any]:
        """The summary of an evaluation."""
        return dict(self.report["scores"])

    def _document(self) -> Document:
        from kernelmark.views.document import Document

        return Document.of([("", msgspec.convert(self.report, Report))])

    def __repr__(self) -> str:
        from rich.console import Console

        from kernelmark.views.terminal import print_document

        console = Console(file=(text := io.StringIO()), width=100, force_jupyter=False)
        print_document(console, self._document())
        return text.getvalue().rstrip()

    def _repr_html_(self) -> str:
        from kernelmark.views.notebook import render

        return render(self._document())

    def to_pandas(self) -> Any:
        """A row for each case, with a `status`, and a column for each parameter."""
        import pandas

        rows = [row | {"status": "passed"} for row in self.report["benchmarks"]]
        skips = [skip | {"status": "skipped"} for skip in self.report["skipped"]]
        return pandas.json_normalize([*rows, *self.report["failed"], *skips])


class KernelFailed(AssertionError):
    """A kernel was wrong, or could not be checked. `result` holds the others too."""

    def __init__(self, result: Result) -> None:
        report = result.report
        lines = [f"{f['status'].upper()} {f['kernel']}: {f['message']}" for f in report["failed"]]
        lines += [f"SKIPPED {skip['kernel']}: {skip['message']}" for skip in report["skipped"]]
        trials = (t for search in report.get("searches", ()) for t in search["trials"])
        lines += [f"INACCURATE: {t['message']}" for t in trials if t["status"] == "inaccurate"]
        super().__init__("\n".join(dict.fromkeys(lines)))
        self.result = result

    def __reduce__(self) -> tuple[type, tuple[Result]]:
        return type(self), (self.result,)

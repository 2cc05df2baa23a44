"""The `bench` fixture. pytest loads this in every project, so it imports nothing until used."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import pytest

# Results travel as properties of a test's report, which also cross from pytest-xdist's workers.
_PROPERTY = "kernelmark"


def pytest_addoption(parser: pytest.Parser) -> None:
    help = "Save the results of every call of the `bench` fixture as one kernelmark report."
    parser.getgroup("kernelmark").addoption("--bench-json", type=Path, metavar="FILE", help=help)


def pytest_configure(config: pytest.Config) -> None:
    if not hasattr(config, "workerinput"):
        config.pluginmanager.register(_Summary(config.getoption("--bench-json")))


@pytest.fixture
def bench(request: pytest.FixtureRequest) -> Iterator[Callable[..., Any]]:
    """`kernelmark.bench`, with the test's name for the suite's, and its table at the end."""
    import kernelmark

    reports: list[dict[str, Any]] = []

    def call(*arguments: Any, **keys: Any) -> Any:
        __tracebackhide__ = True
        name = request.node.nodeid.rpartition("/")[2].replace("${", "$ {")
        keys.setdefault("name", name + f"-{len(reports) + 1}" * bool(reports))
        try:
            result = kernelmark.bench(*arguments, **keys)
        except kernelmark.KernelFailed as failure:
            reports.append(failure.result.report)
            raise failure.with_traceback(None) from None
        reports.append(result.report)
        return result

    yield call
    request.node.user_properties += [(_PROPERTY, json.dumps(report)) for report in reports]


class _Summary:
    def __init__(self, path: Path | None) -> None:
        self._reports: list[dict[str, Any]] = []
        self._file = None
        if path:
            from kernelmark.model.errors import UsageError
            from kernelmark.report.files import OutputFile
            from kernelmark.report.kinds import report_kind

            try:
                self._file = OutputFile(path, report_kind(is_dry_run=False), dict)
            except UsageError as error:
                raise pytest.UsageError(f"--bench-json: {error}") from None

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.when == "teardown":
            self._reports += [
                json.loads(str(v)) for k, v in report.user_properties if k == _PROPERTY
            ]

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        if not self._reports:
            return
        from kernelmark.api.result import Result

        lists = ("benchmarks", "failed", "skipped")
        whole: dict[str, Any] = {key: [x for r in self._reports for x in r[key]] for key in lists}
        context = {
            key: value for report in self._reports for key, value in report["context"].items()
        }
        whole = {"context": context, **whole}
        terminalreporter.section("kernelmark")
        terminalreporter.write_line(repr(Result(whole)))
        if self._file:
            self._file.write(json.dumps(whole, indent=2).encode() + b"\n")
            terminalreporter.write_line(f"Saved {self._file.path}")

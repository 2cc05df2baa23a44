"""The commands that read a suite file."""

from __future__ import annotations

import contextlib
from pathlib import Path
from typing import TYPE_CHECKING

import click

from kernelmark.cli import options
from kernelmark.cli.google_flags import GoogleFlags, TakesGoogleFlags
from kernelmark.cli.options import PATH, STANDARD_OUTPUT
from kernelmark.model.errors import UsageError

if TYPE_CHECKING:
    from kernelmark.runs.suite_run import Request, SuiteRun
    from kernelmark.suite.expand import Overrides

_GOOGLE_NAMES = {"min_time": "min_time", "warmup": "min_warmup_time", "repetitions": "repetitions"}

_selects_cases = options.together(
    click.argument("suites", type=PATH, default="suites.yaml"),
    click.option("--filter", "pattern", metavar="REGEX", help="Keep the cases it finds."),
    click.option("--threads", metavar="LIST", help="Thread counts, such as 1,max."),
    click.option("--set", "sets", multiple=True, metavar="PARAM=VALUE", help="Set a parameter."),
)


def _overrides(sets: tuple[str, ...], google: GoogleFlags, **given: str | None) -> Overrides:
    from kernelmark.suite.expand import Overrides

    params = {}
    for assignment in sets:
        name, equals, value = assignment.partition("=")
        if not equals:
            raise UsageError(f"--set: write PARAM=VALUE, such as n=1Mi, not {assignment!r}")
        params[name.strip()] = value
    keys, origins = {key: text for key, text in given.items() if text is not None}, {}
    for key, name in _GOOGLE_NAMES.items():
        if key not in keys and name in google.origins:
            keys[key], origins[key] = getattr(google, name), google.origins[name]
    return Overrides(keys, params, origins)


@click.command(
    cls=TakesGoogleFlags,
    epilog="Google Benchmark's --benchmark_* flags and BENCHMARK_* variables work too.",
)
@_selects_cases
@click.option("--min-time", metavar="TIME", help="Least timed work a case: 100ms, 2s or 100x.")
@click.option("--repetitions", metavar="N", help="Measure each case N times.")
@click.option("--require", multiple=True, metavar="BACKEND", help="Fail if it cannot run here.")
@click.option("--dry-run", is_flag=True, help="Verify each case, and time one call.")
@click.option("--resume", type=PATH, metavar="FILE", help="Run only what this report lacks.")
@click.option("--against", metavar="REV", help="Compare your kernels with a git revision.")
@options.percentage("--fail-above", "With --against, exit with 1 for a slowdown above this.")
@click.option("--min-effect", metavar="PERCENT", help="The least difference that counts.")
@click.option("--json", type=PATH, metavar="FILE", help="Save here, not under reports/runs/.")
@options.views()
def run(
    suites: Path,
    pattern: str | None,
    sets: tuple[str, ...],
    require: tuple[str, ...],
    dry_run: bool,
    resume: Path | None,
    against: str | None,
    fail_above: float | None,
    json: Path | None,
    csv: Path | None,
    markdown: Path | None,
    html: Path | None,
    google: GoogleFlags,
    **keys: str | None,
) -> int:
    """Verify and time the cases of a suite file."""
    from kernelmark.worker.templates import template_for

    # First, so that it imports its libraries while this process does.
    template_for({})
    pattern = google.filter if pattern is None else pattern
    overrides = _overrides(sets, google, **keys)
    if google.list_tests:
        _print_names(suites, overrides, pattern, google.format)
        return 0

    from kernelmark.report.files import default_report_path
    from kernelmark.runs.suite_run import Request, SuiteRun
    from kernelmark.views.live import ProgressView
    from kernelmark.worker.pool import Pool

    wanted = [("csv", csv), ("markdown", markdown), ("html", html)]
    if google.format != "console":
        wanted.append((google.format, STANDARD_OUTPUT))
    if json == STANDARD_OUTPUT:
        json = None
        wanted.append(("json", STANDARD_OUTPUT))
    if google.out and google.out_format == "json" and json in (None, google.out):
        json = google.out
    else:
        wanted.append((google.out_format, google.out))
    request = Request(
        suites,
        overrides,
        pattern,
        require,
        dry_run or google.dry_run,
        json or resume or default_report_path(hide_from_git=against is not None),
        resume,
        against,
        fail_above,
        aggregates_only=google.report_aggregates_only,
        context=google.context or {},
    )
    with ProgressView() as progress, Pool(progress) as pool:
        execution = SuiteRun(request, pool)
        _execute(execution, request, wanted, google)
    report = execution.report
    return options.exit_code(report.comparison or None, bool(report.failed))


def _execute(
    execution: SuiteRun,
    request: Request,
    wanted: list[tuple[str, Path | None]],
    google: GoogleFlags,
) -> None:
    from kernelmark.cli.outputs import Outputs, announce
    from kernelmark.views.document import Document
    from kernelmark.views.live import LiveView
    from kernelmark.views.terminal import print_summary, results_console

    file = execution.file
    assert file
    reports: dict[Path | str, str] = {file.path: "the report"}
    if request.resume:
        reports[request.resume] = "the report being resumed"
    outputs = Outputs(wanted, lambda: execution.files_read() | reports, execution.kind)
    console = results_console(google.color, is_stderr=bool(outputs.printed))

    def finish() -> None:
        if not file.is_saved:
            return
        announce(file.path)
        saved = execution.saved_report()
        title = saved.context["suite_file"]
        shown = saved.with_aggregates_only() if google.display_aggregates_only else saved
        outputs.write(
            *(Document.of([(title, report)], google.time_unit) for report in (saved, shown))
        )
        print_summary(console, saved, google.time_unit)

    with contextlib.ExitStack() as stack:
        stack.callback(finish)
        view = LiveView(console, google.time_unit, request.dry_run)
        execution.execute(stack.enter_context(view))


def _print_names(suites: Path, overrides: Overrides, pattern: str | None, format: str) -> None:
    from kernelmark.runs.plan import select
    from kernelmark.suite.expand import load_suites
    from kernelmark.views.names import render_names
    from kernelmark.worker.pool import Pool

    with Pool() as pool:
        groups = select(load_suites(suites, pool, overrides).groups, pattern)
    click.echo(render_names([case.name for g in groups for case in g.cases], format), nl=False)


@click.command("list")
@_selects_cases
def list_cases(
    suites: Path, pattern: str | None, sets: tuple[str, ...], threads: str | None
) -> None:
    """Print the case names, and why any would be skipped."""
    from kernelmark.runs.plan import reason_to_skip, select
    from kernelmark.suite.expand import load_suites
    from kernelmark.views.live import ProgressView
    from kernelmark.views.units import printable
    from kernelmark.worker.pool import Pool

    overrides = _overrides(sets, GoogleFlags(), threads=threads)
    lines = []
    with ProgressView() as progress, Pool(progress) as pool:
        for group in select(load_suites(suites, pool, overrides).groups, pattern):
            for case in group.cases:
                reason = reason_to_skip(group, case, pool.inventory)
                lines.append(f"{case.name}  (skipped: {reason})" if reason else case.name)
    click.echo(printable("\n".join(lines)))

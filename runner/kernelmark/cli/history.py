"""The command that walks a range of commits."""

from pathlib import Path

import click

from kernelmark.cli import options, running
from kernelmark.cli.google_flags import GoogleFlags
from kernelmark.cli.options import PATH, STANDARD_OUTPUT


@click.command()
@click.argument("span", metavar="OLD..NEW")
@click.argument("suites", type=PATH, default="suites.yaml")
@running.selection_options
@click.option("--min-time", metavar="TIME", help="Least timed work a case: 100ms, 2s or 100x.")
@click.option("--min-effect", metavar="PERCENT", help="The least difference that counts.")
@click.option("--every", is_flag=True, help="Measure every commit, even of a long range.")
@click.option("--resume", type=PATH, metavar="FILE", help="Go on from where this report ends.")
@click.option("--json", type=PATH, metavar="FILE", help="Save here, not under reports/runs/.")
@options.views()
def history(
    span: str,
    suites: Path,
    pattern: str | None,
    sets: tuple[str, ...],
    every: bool,
    resume: Path | None,
    json: Path | None,
    csv: Path | None,
    markdown: Path | None,
    html: Path | None,
    **keys: str | None,
) -> None:
    """Find the commits that made your kernels faster or slower."""
    from kernelmark.cli.outputs import Outputs, announce
    from kernelmark.report.files import default_report_path
    from kernelmark.runs.history import History
    from kernelmark.runs.request import Request
    from kernelmark.views.document import Document
    from kernelmark.views.history import history_sheets
    from kernelmark.views.live import ProgressView
    from kernelmark.views.terminal import print_sheet, results_console
    from kernelmark.worker.pool import Pool

    wanted = [("csv", csv), ("markdown", markdown), ("html", html)]
    if json == STANDARD_OUTPUT:
        wanted.append(("json", json))
        json = None
    json = json or resume or default_report_path(hide_from_git=True)
    overrides = running.overrides_of(sets, GoogleFlags(), **keys)
    request = Request(suites, overrides, pattern, json=json, resume=resume)
    with ProgressView() as progress, Pool(progress) as pool:
        walk = History(span, request, pool, every)
        outputs = Outputs(wanted, lambda: walk.files_read() | {json: "the report"}, walk.kind)
        try:
            walk.execute(progress)
        finally:
            progress.ended()
            if walk.file and walk.file.is_saved:
                announce(json)
                outputs.write(Document.of([(suites.name, walk.report)]))
                for sheet in history_sheets(walk.report):
                    print_sheet(results_console(is_stderr=bool(outputs.printed)), sheet)

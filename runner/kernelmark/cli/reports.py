"""The commands that read saved reports."""

from pathlib import Path

import click

from kernelmark.cli import options
from kernelmark.cli.options import PATH, STANDARD_OUTPUT


@click.command()
@click.argument("old", type=PATH)
@click.argument("new", type=PATH)
@options.percentage("--fail-above", "Exit with 1 for a slowdown above this, or a new failure.")
@options.percentage("--min-effect", "The least difference that counts; 2% by default.")
@options.percentage("--drift", "How far the same code moves between runs on this machine.")
@click.option("--force", is_flag=True, help="Gate even across hardware or cache modes.")
@click.option("--filter", metavar="REGEX", help="Of two executables, keep the cases it finds.")
@click.option("--min-time", metavar="TIME", help="Of two executables, least timed work a case.")
@click.option("--json", type=PATH, metavar="FILE", help="Write JSON.")
@options.views()
def compare(
    old: Path,
    new: Path,
    fail_above: float | None,
    min_effect: float | None,
    drift: float | None,
    force: bool,
    filter: str | None,
    min_time: str | None,
    **wanted: Path | None,
) -> int:
    """Compare two saved reports, or two Google Benchmark executables in turns."""
    from kernelmark.system.executables import is_executable
    from kernelmark.worker.templates import template_for

    if is_executable(new):
        # First, so that it imports its libraries while this process does.
        template_for({})

    from kernelmark.cli.outputs import Outputs
    from kernelmark.report.kinds import COMPARISON
    from kernelmark.runs.comparing import Comparing, compare_files
    from kernelmark.views.document import Document
    from kernelmark.views.live import ProgressView
    from kernelmark.views.terminal import print_document, results_console

    role = "one of the files being compared"
    outputs = Outputs(wanted.items(), lambda: {old: role, new: role}, COMPARISON)
    asked = Comparing(fail_above, min_effect, drift, force, filter, min_time)
    with ProgressView() as progress:
        comparison = compare_files(old, new, asked, progress)
    document = Document([], [comparison])
    outputs.write(document)
    if not outputs.printed:
        print_document(results_console(), document)
    return options.exit_code(comparison)


@click.command()
@click.argument("files", type=PATH, nargs=-1)
@options.views(is_flag=False, flag_value=str(STANDARD_OUTPUT))
def report(files: tuple[Path, ...], **wanted: Path | None) -> None:
    """Show saved reports, side by side if there are several.

    With no FILE after it, a format goes to standard output.
    """
    from kernelmark.cli.outputs import Outputs
    from kernelmark.report.reading import read_report
    from kernelmark.views.document import Document
    from kernelmark.views.terminal import print_document, results_console

    # In `--csv a.json b.json`, a.json is a report, and must not be written over.
    for format, path in wanted.items():
        if path and path.suffix.lower() == ".json":
            files, wanted[format] = (path, *files), STANDARD_OUTPUT
    if not files:
        raise click.UsageError("Name at least one report.")
    outputs = Outputs(wanted.items(), lambda: dict.fromkeys(files, "a report being read"))
    document = Document.of([(str(path), read_report(path)) for path in files])
    outputs.write(document)
    if not any(wanted.values()):
        print_document(results_console(), document)

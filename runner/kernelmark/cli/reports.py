"""The commands that read saved reports."""

from pathlib import Path

import click

from kernelmark.cli import options
from kernelmark.cli.options import FAILED, PATH, STANDARD_OUTPUT


@click.command()
@click.argument("old", type=PATH)
@click.argument("new", type=PATH)
@options.percentage("--fail-above", "Exit with 1 for a slowdown above this, or a new failure.")
@options.percentage("--min-effect", "The least difference that counts; 2% by default.")
@options.percentage("--drift", "How far the same code moves between runs on this machine.")
@click.option("--json", type=PATH, metavar="FILE", help="Write JSON.")
@options.views()
def compare(
    old: Path,
    new: Path,
    fail_above: float | None,
    min_effect: float | None,
    drift: float | None,
    **wanted: Path | None,
) -> int:
    """Compare two saved reports, of kernelmark or Google Benchmark."""
    from kernelmark.cli.outputs import Outputs
    from kernelmark.report.comparison import compare_reports
    from kernelmark.report.kinds import COMPARISON
    from kernelmark.report.reading import read_report
    from kernelmark.views.document import Document
    from kernelmark.views.terminal import print_document, results_console

    role = "a report being compared"
    outputs = Outputs(wanted.items(), lambda: {old: role, new: role}, COMPARISON)
    before, after = ((str(path), read_report(path)) for path in (old, new))
    comparison = compare_reports(before, after, fail_above, min_effect, drift)
    document = Document([], [comparison])
    outputs.write(document)
    if not outputs.printed:
        print_document(results_console(), document)
    comparison.check_gate_had_cases()
    return FAILED if comparison.passed is False else 0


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

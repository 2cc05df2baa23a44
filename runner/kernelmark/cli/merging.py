"""The command that joins the parts of a run."""

from pathlib import Path

import click

from kernelmark.cli import options
from kernelmark.cli.options import PATH


@click.command()
@click.argument("output", metavar="OUT.json", type=PATH)
@click.argument("parts", metavar="PART.json...", type=PATH, nargs=-1, required=True)
@options.percentage("--fail-above", "Gate with this margin, and not the parts' own.")
@options.views()
def merge(
    output: Path, parts: tuple[Path, ...], fail_above: float | None, **views: Path | None
) -> int:
    """Join the reports of a run's shards. A folder stands for every .json file below it."""
    from kernelmark.cli.outputs import Outputs
    from kernelmark.report.kinds import merged_kind
    from kernelmark.report.merging import merge_files, part_files
    from kernelmark.views.document import Document
    from kernelmark.views.terminal import print_summary, results_console

    files = part_files(parts, output)
    report = merge_files(files, fail_above)
    roles = dict.fromkeys(files, "one of the parts")
    wanted = [("json", output), *views.items()]
    outputs = Outputs(wanted, lambda: dict(roles.items()), merged_kind(report.is_dry_run))
    outputs.write(Document.of([(str(output), report)]))
    print_summary(results_console(is_stderr=bool(outputs.printed)), report, None)
    return options.exit_code(report.comparison or None, report.has_failed or report.is_incomplete)

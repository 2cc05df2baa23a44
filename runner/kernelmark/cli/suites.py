"""The commands that read a suite file."""

from pathlib import Path
from typing import Any

import click

from kernelmark.cli import options, running
from kernelmark.cli.google_flags import GoogleFlags, TakesGoogleFlags
from kernelmark.cli.options import PATH

_suite_file = click.argument("suites", type=PATH, default="suites.yaml")


@click.command(cls=TakesGoogleFlags, epilog=running.EPILOG)
@_suite_file
@running.run_options
@click.option("--explain", is_flag=True, help="Show allocations, counters or GPU launches.")
@click.option("--against", metavar="REV", help="Compare your kernels with a git revision.")
@options.percentage("--fail-above", "With --against, exit with 1 for a slowdown above this.")
def run(
    suites: Path, against: str | None, fail_above: float | None, explain: bool, **flags: Any
) -> int:
    """Verify and time the cases of a suite file."""
    from kernelmark.worker.templates import template_for

    # First, so that it imports its libraries while this process does.
    template_for({})
    return running.run(
        suites, running.Flags.of(**flags), against=against, fail_above=fail_above, explain=explain
    )


@click.command("list")
@_suite_file
@running.selection_options
@running.shard_option
def list_cases(
    suites: Path, pattern: str | None, sets: tuple[str, ...], threads: str | None, shard: str | None
) -> None:
    """Print the case names, and why any would be skipped."""
    from kernelmark.runs.plan import reason_to_skip
    from kernelmark.runs.request import Request
    from kernelmark.views.live import ProgressView
    from kernelmark.views.units import printable
    from kernelmark.worker.pool import Pool

    overrides = running.overrides_of(sets, GoogleFlags(), threads=threads)
    request = Request(suites, overrides, pattern, shard=running.shard_of(shard))
    lines = []
    with ProgressView() as progress, Pool(progress) as pool:
        for group in request.own_groups(request.select(request.load(pool))):
            for case in group.cases:
                reason = reason_to_skip(group, case, pool.inventory)
                lines.append(f"{case.name}  (skipped: {reason})" if reason else case.name)
    click.echo(printable("\n".join(lines)))

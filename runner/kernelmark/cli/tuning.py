"""The command that searches for the best variant of a kernel."""

from pathlib import Path
from typing import Any

import click

from kernelmark.cli import running
from kernelmark.cli.google_flags import TakesGoogleFlags
from kernelmark.cli.options import PATH


@click.command(cls=TakesGoogleFlags, epilog=running.EPILOG)
@click.argument("suites", type=PATH, default="suites.yaml")
@click.option("--budget", metavar="LIMIT", help="A time in all, or variants a search: 60s, 300x.")
@running.run_options
def tune(suites: Path, budget: str | None, **flags: Any) -> int:
    """Find the fastest right variant of each kernel that has `defines`."""
    from kernelmark.worker.templates import template_for

    # First, so that it imports its libraries while this process does.
    template_for({})
    from kernelmark.runs.search.tuner import read_budget

    return running.run(suites, running.Flags.of(**flags), budget=read_budget(budget, "--budget"))

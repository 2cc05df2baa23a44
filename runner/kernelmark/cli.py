"""The `bench` command: arguments in, exit code out. Errors become messages here alone.

Commands import what they need when they run, so that `--help` is quick.
"""

from __future__ import annotations

import io
import signal
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

import click

from kernelmark.errors import MissingBackend, UsageError

if TYPE_CHECKING:
    from kernelmark.suite.expand import Overrides

FAILED, BAD_USAGE, INTERRUPTED = 1, 2, 130

_PATH = click.Path(path_type=Path)


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="kernelmark", prog_name="bench")
def bench() -> None:
    """Verified microbenchmarks for CPU and GPU kernels."""


def _selects_cases(command: Callable[..., Any]) -> Callable[..., Any]:
    for option in (
        click.option(
            "--set", "sets", multiple=True, metavar="PARAM=VALUE", help="Set a parameter."
        ),
        click.option("--threads", metavar="LIST", help="Thread counts, such as 1,max."),
        click.option("--filter", "pattern", metavar="REGEX", help="Keep the cases it finds."),
        click.argument("suites", type=_PATH, default="suites.yaml"),
    ):
        command = option(command)
    return command


def _overrides(sets: tuple[str, ...], **keys: str | None) -> Overrides:
    from kernelmark.suite.expand import Overrides

    params = {}
    for assignment in sets:
        name, equals, value = assignment.partition("=")
        if not equals:
            raise UsageError(f"--set: write PARAM=VALUE, such as n=1Mi, not {assignment!r}")
        params[name.strip()] = value
    return Overrides({key: text for key, text in keys.items() if text is not None}, params)


@bench.command()
@_selects_cases
@click.option("--min-time", metavar="TIME", help="Least timed work a case: 100ms, 2s or 100x.")
@click.option("--repetitions", metavar="N", help="Measure each case N times.")
@click.option("--require", multiple=True, metavar="BACKEND", help="Fail if it cannot run here.")
@click.option("--dry-run", is_flag=True, help="Verify each case, and time one call.")
@click.option("--json", "json_path", type=_PATH, help="Save here, not under reports/runs/.")
def run(
    suites: Path,
    pattern: str | None,
    sets: tuple[str, ...],
    require: tuple[str, ...],
    dry_run: bool,
    json_path: Path | None,
    **keys: str | None,
) -> int:
    """Verify and time the cases of a suite file."""
    from rich.console import Console

    from kernelmark.api import Request, Run
    from kernelmark.results.files import default_report_path
    from kernelmark.views.live import LiveView
    from kernelmark.views.terminal import print_summary

    json_path = json_path or default_report_path()
    execution = Run(Request(suites, _overrides(sets, **keys), pattern, require, dry_run, json_path))
    console = Console(highlight=False)
    try:
        with LiveView(console) as view:
            execution.execute(view)
    finally:
        if execution.file and execution.file.is_saved:
            print_summary(console, execution.report)
            click.echo(f"Saved {json_path}", err=True)
    return FAILED if execution.report.failed else 0


@bench.command("list")
@_selects_cases
def list_cases(
    suites: Path, pattern: str | None, sets: tuple[str, ...], **keys: str | None
) -> None:
    """Print the case names, and why any would be skipped."""
    from kernelmark.engine.plan import obstacle, select
    from kernelmark.engine.supervisor import Supervisor
    from kernelmark.suite.expand import load_suites

    groups = select(load_suites(suites, _overrides(sets, **keys)).groups, pattern)
    lines = []
    with Supervisor() as supervisor:
        for group in groups:
            for case in group.cases:
                reason = obstacle(group, case, supervisor.inventory)
                lines.append(f"{case.name}  (skipped: {reason})" if reason else case.name)
    click.echo("\n".join(lines))


@bench.command()
def info() -> None:
    """Describe the machine and the back ends, and what any missing one needs."""
    from kernelmark.engine.survey import survey

    for heading, facts in survey().items():
        click.secho(heading, bold=True)
        for name, value in facts.items():
            click.echo(f"  {name:<18} {value}")


@bench.command()
def init() -> None:
    """Write the shipped suites.yaml here, unless there is one."""
    from kernelmark.installed import write_shipped_suite

    write_shipped_suite(Path("suites.yaml"))
    click.echo("Wrote suites.yaml. Next: bench run suites.yaml")


def _exit(code: int, message: str) -> NoReturn:
    click.echo(message, err=True)
    sys.exit(code)


def main() -> NoReturn:
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, signal.default_int_handler)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        sys.exit(bench.main(prog_name="bench", standalone_mode=False))
    except click.ClickException as error:
        error.show()
        sys.exit(BAD_USAGE)
    except UsageError as error:
        _exit(BAD_USAGE, f"error: {error}")
    except ImportError as error:
        _exit(BAD_USAGE, f"error: {error}")
    except MissingBackend as error:
        _exit(FAILED, f"error: {error}")
    except (click.Abort, KeyboardInterrupt):
        _exit(INTERRUPTED, "Interrupted")

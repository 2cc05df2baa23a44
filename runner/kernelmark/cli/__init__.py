"""The `bench` command: arguments in, exit code out. Errors become messages here alone.

Commands import what they need when they run, so that `--help` is quick.
"""

import io
import signal
import sys
from typing import NoReturn

import click

from kernelmark.cli import reports, setup, suites
from kernelmark.cli.options import BAD_USAGE, FAILED, INTERRUPTED
from kernelmark.model.errors import MissingBackend, UsageError


@click.group(
    commands=[
        suites.run,
        suites.list_cases,
        reports.compare,
        reports.report,
        setup.info,
        setup.init,
        setup.schema,
        setup.completion,
    ],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(package_name="kernelmark", prog_name="bench")
def bench() -> None:
    """Verified microbenchmarks for CPU and GPU kernels."""


def _exit(code: int, message: str) -> NoReturn:
    click.echo(message, err=True)
    sys.exit(code)


def main() -> NoReturn:
    stops = []

    def interrupt(number: int, frame: object) -> NoReturn:
        stops.append(number)
        raise KeyboardInterrupt

    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, interrupt)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        sys.exit(bench.main(prog_name="bench", standalone_mode=False))
    except click.ClickException as error:
        error.show()
        sys.exit(BAD_USAGE)
    except (UsageError, ImportError, OSError) as error:
        # An extension module that is interrupted as it loads raises ImportError.
        _exit(*((INTERRUPTED, "Interrupted") if stops else (BAD_USAGE, f"error: {error}")))
    except MissingBackend as error:
        _exit(FAILED, f"error: {error}")
    except (click.Abort, KeyboardInterrupt):
        _exit(INTERRUPTED, "Interrupted")

"""The `bench` command: arguments in, exit code out. Errors become messages here alone.

Commands import what they need when they run, so that `--help` is quick.
"""

import signal
import sys
from typing import NoReturn

import click

from kernelmark.cli import evaluation, history, merging, reports, setup, suites, tuning
from kernelmark.cli.options import BAD_USAGE, FAILED, INTERRUPTED
from kernelmark.model.errors import HungUp, MissingBackend, UsageError
from kernelmark.system import streams


@click.group(
    commands=[
        suites.run,
        suites.list_cases,
        tuning.tune,
        evaluation.evaluate,
        reports.compare,
        history.history,
        merging.merge,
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
    from kernelmark.views.units import printable

    click.echo(printable(message), err=True)
    sys.exit(code)


def main() -> NoReturn:
    stops: list[int] = []

    def interrupt(number: int, frame: object) -> None:
        # A terminal that closes sends two, and the second must not cut the clearing up short.
        if not (stops and number == signal.SIGHUP):
            stops.append(number)
            raise HungUp if number == signal.SIGHUP else KeyboardInterrupt

    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, interrupt)
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # As nohup leaves it.
        signal.signal(signal.SIGHUP, interrupt)
    streams.outlive_readers()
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

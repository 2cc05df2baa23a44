"""Exit codes, and the options that several commands share."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

if TYPE_CHECKING:
    from kernelmark.report.model import Comparison

FAILED, BAD_USAGE, UNDECIDED, INTERRUPTED = 1, 2, 3, 130

PATH = click.Path(path_type=Path)
STANDARD_OUTPUT = Path("-")

Command = TypeVar("Command", bound=Callable[..., Any])


def exit_code(comparison: "Comparison | None", has_failures: bool = False) -> int:
    if comparison:
        comparison.check_gate_had_cases()
    if has_failures or not comparison:
        return FAILED * has_failures
    return UNDECIDED if comparison.undecided else FAILED * (comparison.passed is False)


def together(*decorators: Callable[[Command], Command]) -> Callable[[Command], Command]:
    def decorate(command: Command) -> Command:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


def _read_margin(context: click.Context, option: click.Parameter, text: str | None) -> float | None:
    from kernelmark.model.values import margin

    return margin(option.opts[0], text)


def percentage(flag: str, help: str) -> Callable[[Command], Command]:
    return click.option(flag, metavar="PERCENT", callback=_read_margin, help=help)


def views(**more: Any) -> Callable[[Command], Command]:
    helps = {
        "csv": "Write CSV.",
        "markdown": "Write Markdown, for a pull request.",
        "html": "Write a page that works offline.",
    }
    return together(
        *(
            click.option(f"--{name}", type=PATH, metavar="FILE", help=help, **more)
            for name, help in helps.items()
        )
    )

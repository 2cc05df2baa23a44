"""Exit codes, and the options that several commands share."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

FAILED, BAD_USAGE, INTERRUPTED = 1, 2, 130

PATH = click.Path(path_type=Path)
STANDARD_OUTPUT = Path("-")

Command = TypeVar("Command", bound=Callable[..., Any])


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

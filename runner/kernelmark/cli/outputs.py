"""The files that a command was asked to write, in whichever formats."""

from __future__ import annotations

import importlib
import io
from collections.abc import Iterable
from functools import partial
from pathlib import Path

import click
from rich.console import Console

from kernelmark.cli.options import STANDARD_OUTPUT
from kernelmark.model.errors import UsageError
from kernelmark.report.files import InUse, OutputFile, encode
from kernelmark.report.kinds import Kind
from kernelmark.views.document import Document
from kernelmark.views.kinds import VIEW_KINDS
from kernelmark.views.terminal import plain, print_document, results_console


def render(format: str, document: Document) -> bytes:
    if format == "json":
        return encode(document.reports[0][1] if document.reports else document.comparisons[0])
    if format == "console":
        print_document(Console(file=(buffer := io.StringIO()), width=120), document)
        text = buffer.getvalue()
    else:
        text = importlib.import_module(f"kernelmark.views.{format}").render(document)
    return text.encode(errors="backslashreplace")


def announce(path: Path) -> None:
    results_console(is_stderr=True).print(plain(f"Saved {path}"), soft_wrap=True)


def _together(in_use: InUse, others: dict[Path | str, str]) -> dict[Path | str, str]:
    return {**in_use(), **others}


class Outputs:
    """Found to be writable, and to replace no input, before any work is done."""

    def __init__(
        self, wanted: Iterable[tuple[str, Path | None]], in_use: InUse, json: Kind | None = None
    ) -> None:
        """`json` is what the command's JSON is, if it writes any."""
        kinds = VIEW_KINDS | ({"json": json} if json else {})
        self._files: list[tuple[str, OutputFile]] = []
        self.printed: str | None = None  # The format that standard output is given over to.
        taken: dict[Path | str, str] = {}
        for format, path in wanted:
            if path == STANDARD_OUTPUT:
                if self.printed:
                    raise UsageError(f"only one of {self.printed} and {format} can be printed")
                self.printed = format
            elif path:
                file = OutputFile(path, kinds[format], partial(_together, in_use, taken.copy()))
                self._files.append((format, file))
                taken[path] = f"the {format} output too"

    def write(self, document: Document, printed: Document | None = None) -> None:
        for format, file in self._files:
            file.write(render(format, document))
            announce(file.path)
        if self.printed:
            click.echo(render(self.printed, printed or document), nl=False)

"""Telling a program from a suite file or a report."""

import os
from pathlib import Path


def is_executable(path: Path) -> bool:
    """The permission is not enough, since some file systems give it to every file."""
    if not (path.is_file() and os.access(path, os.X_OK | os.R_OK)):
        return False
    with path.open("rb") as file:
        may_be_script = path.suffix not in (".yaml", ".yml")
        return file.read(4).startswith((b"\x7fELF", *[b"#!"] * may_be_script))

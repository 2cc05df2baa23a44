"""Telling programs and other compiled files from text."""

import contextlib
import os
import re
from pathlib import Path

_PACKAGES = re.compile(
    r"^/nix/store/|/(vcpkg_installed|\.conan2?|Cellar|opt/spack|cuda[\d.-]*/targets)/"
)


def is_executable(path: Path) -> bool:
    """The permission is not enough, since some file systems give it to every file."""
    if not (path.is_file() and os.access(path, os.X_OK | os.R_OK)):
        return False
    with path.open("rb") as file:
        may_be_script = path.suffix not in (".yaml", ".yml")
        return file.read(4).startswith((b"\x7fELF", *[b"#!"] * may_be_script))


def is_compiled(path: Path) -> bool:
    with contextlib.suppress(OSError), path.open("rb") as file:
        return file.read(4) in (b"\x7fELF", b"!<ar")
    return False


def is_packaged(path: Path) -> bool:
    """Whether a package manager other than the system's has put it there."""
    records = (record for folder in path.parents for record in folder.glob("conda-meta/*.json"))
    listed = os.fsencode(f'/{path.name}"')
    return bool(_PACKAGES.search(str(path))) or any(listed in r.read_bytes() for r in records)

"""A project's own build command: running it, and telling when its result can be used again."""

import os
import re
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from kernelmark.model.errors import UsageError
from kernelmark.system import digests, git, machine

_TOOL_VARIABLES = re.compile(
    r"CC|CXX|FC|CUDACXX|HIPCXX|[A-Z_]*FLAGS|CMAKE_\w+|CARGO_\w+|[A-Z_]*_PATH|CPATH|\w+_(HOME|ROOT)"
)
# A shell changes these by itself.
_IDLE_VARIABLES = ("_", "PWD", "OLDPWD", "SHLVL")
_TOOLS = ("cc", "c++", "gcc", "g++", "clang", "clang++", "nvcc", "hipcc", "rustc", "python3")
# As make and ninja print it under CMake.
_PROGRESS = re.compile(r"^\[ *(\d+)(?:%|/([1-9]\d*))\]", re.MULTILINE)
_OBJECT = re.compile(r"(?<![\w./-])/[\w./+-]+\.(?:o|a|so)\b")


class NotBuilt(UsageError):
    pass


class Built(NamedTuple):
    started: int  # As files' times are given.
    log: str


@dataclass(frozen=True)
class Build:
    command: str
    suite_file: Path


def progress_in(log: str) -> float:
    done, total = (_PROGRESS.findall(log) or [("0", "")])[-1]
    return min(1.0, int(done) / int(total or 100))


def key_of(build: Build, root: Path, commit: str) -> str:
    """It changes with the CPU, the compilers, and any variable that the build may read."""
    names = [name for name in os.environ if name.isidentifier() and name not in _IDLE_VARIABLES]
    named = git.words_in(root, commit, names) | set(words := re.findall(r"[\w+.-]+", build.command))
    variables = {
        n: os.environ[n] for n in sorted(names) if n in named or _TOOL_VARIABLES.fullmatch(n)
    }
    programs = map(shutil.which, (*_TOOLS, *words, *variables.values()))
    tools = [(path, digests.of_status(path)) for path in programs if path and path.startswith("/")]
    return digests.of_values(build, variables, tools, machine.cpu_features())


def objects_made_outside(log: str, folder: Path, started: int) -> list[Path]:
    """As far as the log names them."""
    named = (Path(text) for text in set(_OBJECT.findall(log)))
    outside = (
        path for path in named if path.is_file() and not path.resolve().is_relative_to(folder)
    )
    return sorted(path for path in outside if path.stat().st_mtime_ns >= started)

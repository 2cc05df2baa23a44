"""A project's own build command: running it, and telling when its result can be used again."""

import contextlib
import os
import re
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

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
_CMAKE_SETTING = re.compile(
    r"^(CMAKE_BUILD_TYPE|CMAKE_(?:C|CXX|CUDA)_FLAGS|\w+(?=:BOOL)):\w+=(.*)", re.MULTILINE
)


class NotBuilt(UsageError):
    pass


@dataclass(frozen=True)
class Build:
    command: str
    folder: Path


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
    return digests.of_values(commit, build, variables, tools, machine.cpu_features())


def _cmake_settings(cache: Path) -> dict[str, str]:
    with contextlib.suppress(OSError):
        return dict(_CMAKE_SETTING.findall(cache.read_text(errors="replace")))
    return {}


def remembered_differences(root: Path, copy: Path) -> Iterator[tuple[Path, str, str, str]]:
    """CMake remembers how a folder was once configured, which a fresh build of a copy cannot know.

    Gives the working tree's cache file, the setting, its value there and its value in the copy.
    """
    for depth in range(4):
        for theirs in copy.glob("*/" * depth + "CMakeCache.txt"):
            ours = root / theirs.relative_to(copy)
            then = _cmake_settings(theirs)
            for name, value in _cmake_settings(ours).items():
                if then.get(name, value) != value and name != "CMAKE_EXPORT_COMPILE_COMMANDS":
                    yield ours, name, value, then[name]

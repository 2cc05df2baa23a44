"""Telling whether the working tree's incremental build is what a fresh one would be.

A revision is always built afresh. A stale object, a remembered option or a local configuration on
the other side alone would hide a slowdown, or make one up.
"""

import contextlib
import json
import re
from collections.abc import Sequence
from pathlib import Path

from kernelmark.build import project
from kernelmark.build.project import Build
from kernelmark.model.checkout import Checkout
from kernelmark.report import drafts
from kernelmark.system import digests, git
from kernelmark.system.executables import is_compiled
from kernelmark.system.installed import cache_folder

_BUILD_FILE = re.compile(
    r"(.*/)?((GNU)?[Mm]akefile|CMakeLists\.txt|setup\.(py|cfg)|pyproject\.toml|meson[._]\S+"
    r"|configure(\.ac)?|SConstruct|.*\.(mk|mak|am|in|sh|ninja|cmake))"
)
_HEADER_SUFFIXES = (".h", ".hh", ".hpp", ".cuh", ".inc", ".inl", ".pxd")
_CMAKE_CACHE = "CMakeCache.txt"
_CMAKE_SETTING = re.compile(
    r"^(\w+)(?::(?:BOOL|STRING|UNINITIALIZED)|(?<=_COMPILER):\w+)=(.*)", re.M
)
_CMAKE_DEFAULT = r"option *\(|OPTION *\(|CACHE|-D"  # In a changed line.


def _cmake_settings(top: Path, name: str) -> set[tuple[str, str]]:
    text = (top / name).read_text(errors="replace").replace(str(top), "")
    return {pair for pair in _CMAKE_SETTING.findall(text) if "COMPILE_COMMANDS" not in pair[0]}


class Incremental:
    def __init__(self, build: Build, started: int, checkout: Checkout, commit: str) -> None:
        """`started` is when the working tree's build began. `checkout` is built."""
        self._build, self._started, self._commit = build, started, commit
        self._root, self._copy = checkout.root, checkout.copy
        self._made = [
            n for n in git.listed_files(self._copy, "--others") if (self._root / n).is_file()
        ]
        self._tracked = [
            n for n in git.listed_files(self._root, "--cached") if (self._root / n).is_file()
        ]
        self._build_files = list(filter(_BUILD_FILE.fullmatch, self._tracked))

    def doubt(self) -> str | None:
        caches = [name for name in self._made if Path(name).name == _CMAKE_CACHE]
        # CMake follows headers and flags by itself.
        exempt = tuple(name.removesuffix(_CMAKE_CACHE) for name in caches)
        objects = [
            n for n in self._made if not n.startswith(exempt) and is_compiled(self._root / n)
        ]
        return self._local_file() or self._remembered(caches) or self._stale(objects)

    def _is_fresh(self, path: Path) -> bool:
        return path.stat().st_ctime_ns >= self._started

    def _local_file(self) -> str | None:
        texts = [(self._root / name).read_text(errors="replace") for name in self._build_files]
        named = set(re.findall(r"[\w.+-]+", "\n".join((self._build.command, *texts))))
        for name in git.listed_files(
            self._root, "--others", "-i", "--exclude-standard", "--directory"
        ):
            is_ours_alone = not (name.endswith("/") or (self._copy / name).exists())
            if is_ours_alone and Path(name).name in named and not self._is_fresh(self._root / name):
                return f"the build may read {name}, which git ignores"
        return None

    def _remembered(self, caches: Sequence[str]) -> str | None:
        for cache in caches:
            if any(map(self._is_fresh, (self._root / cache).parent.glob("*/*/CMakeSystem.cmake"))):
                continue
            if own := _cmake_settings(self._root, cache) - _cmake_settings(self._copy, cache):
                return f"{cache} remembers {'='.join(min(own))}"
            changed = git.changed_files(self._root, self._commit, None, f"-G{_CMAKE_DEFAULT}")
            if any(
                _BUILD_FILE.fullmatch(n) or self._root / n == self._build.suite_file
                for n in changed
            ):
                return f"{cache} may remember a setting that has changed"
        return None

    def _stale(self, objects: Sequence[str]) -> str | None:
        """An object is trusted if it was seen to be made, under the present flags and headers."""
        follows_headers = any(name.endswith((".d", ".ninja_deps")) for name in self._made)
        headers = (n for n in self._tracked if n.endswith(_HEADER_SUFFIXES) and not follows_headers)
        recipe = digests.of_values(
            project.key_of(self._build, self._root, self._commit),
            [digests.of_file(str(self._root / name)) for name in (*self._build_files, *headers)],
        )
        record = cache_folder() / "incremental" / digests.of_values(self._build.suite_file)
        seen = {}
        with contextlib.suppress(OSError, ValueError):
            seen = json.loads(record.read_bytes()).get(recipe, {})
        now = {name: digests.of_status(str(self._root / name)) for name in objects}
        trusted = {
            n: s for n, s in now.items() if seen.get(n) == s or self._is_fresh(self._root / n)
        }
        drafts.replace(record, json.dumps({recipe: trusted}).encode())
        stale = min(now.keys() - trusted.keys(), default=None)
        return stale and f"{stale} may be from other flags or headers"

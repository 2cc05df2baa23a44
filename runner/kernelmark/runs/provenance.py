"""Recording the user's code that went into each result, and telling whether it has changed."""

import functools
import os
import urllib.parse
from pathlib import Path
from typing import TypeVar

from msgspec import UNSET, UnsetType
from msgspec.structs import replace

from kernelmark.model.case import Case, Group
from kernelmark.report.model import Failure, Loaded, Report, Row
from kernelmark.runs.builds import Builds
from kernelmark.system import digests
from kernelmark.worker import file_versions
from kernelmark.worker.process import Shared

Result = TypeVar("Result", Row, Failure)


def has_users_code(group: Group, case: Case) -> bool:
    return case.kernel.is_users or group.op.users_code is not None


class Provenance:
    """Paths are kept relative to the suite's folder, so that a checkout may move."""

    def __init__(self, folder: Path, shared: Shared, builds: Builds) -> None:
        self._folder, self._shared, self._builds = folder.resolve(), shared, builds
        self._present_digest = functools.cache(file_versions.digest)
        self._name = functools.cache(self._make_name)

    def _make_name(self, path: str) -> str:
        # Quoted as in a URL, since a path may hold bytes that JSON cannot.
        return urllib.parse.quote(os.fsencode(path.removeprefix(f"{self._folder}/")))

    def _path(self, name: str) -> str:
        return str(self._folder / os.fsdecode(urllib.parse.unquote_to_bytes(name)))

    def _entry(self, group: Group, case: Case) -> str:
        text = repr((group.op.users_code, case.kernel.code if case.kernel.is_users else None))
        return digests.of_values(text.replace(repr(str(self._folder))[1:-1], ""))

    def _build(self, group: Group, case: Case) -> tuple[str | None, dict[str, str]]:
        """The name of the case's build, and the files that it read."""
        if product := self._builds.product(case.kernel, group):
            # A batch's name depends on what else was in it.
            return None if product.symbol else product.library.stem, product.files_read
        return None, {}

    def record(self, group: Group, results: list[Result], report: Report) -> list[Result]:
        """Gives the group's new results their keys to `report.loaded`, which it fills in."""
        names = {result.case_name for result in results}
        cases = (case for case in group.cases if case.name in names)
        keys = {case.name: self.key(group, case, report) for case in cases}
        return [replace(result, loaded=keys.get(result.case_name, UNSET)) for result in results]

    def key(self, group: Group, case: Case, report: Report) -> str | UnsetType:
        if not has_users_code(group, case):
            return UNSET
        key = digests.of_values(loaded := self._loaded(group, case))[:16]
        report.loaded[key] = loaded
        return key

    def _loaded(self, group: Group, case: Case) -> Loaded:
        build, read = self._build(group, case)
        # The build's name answers for the toolchain's files, which would swell the report.
        inside = f"{self._folder}/"
        near = (path for path in read if path.startswith(inside) or path == str(case.kernel.file))
        files = {path: read[path] for path in near if file_versions.is_users(path)}
        for owner in filter(None, (group.op.users_code, case.kernel.place)):
            files |= self._shared.loaded.get(owner, {})
        # What a kernel writes is no input to it.
        inputs = (path for path in sorted(files) if self._shared.versions.get(path, "") is not None)
        return Loaded(self._entry(group, case), build, {self._name(p): files[p] for p in inputs})

    def has_changed(self, group: Group, case: Case, then: Loaded, is_built: bool) -> bool:
        """`is_built` says that this run has tried to build the case's kernel, if it needs that."""
        return (
            then.entry != self._entry(group, case)
            or (is_built and then.build != self._build(group, case)[0])
            or any(self._present_digest(self._path(n)) != old for n, old in then.files.items())
        )

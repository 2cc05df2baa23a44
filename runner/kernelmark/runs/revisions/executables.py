"""Two builds of one executable as the sides of a comparison."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from kernelmark.model.case import Group
from kernelmark.model.errors import UsageError
from kernelmark.model.kernel import Benchmark, Executable, Kernel
from kernelmark.runs.revisions.revision import Revision
from kernelmark.system.executables import is_packaged
from kernelmark.worker.file_versions import is_users
from kernelmark.worker.pool import Pool


def _libraries(executable: Executable, pool: Pool) -> set[Path]:
    files = (Path(file) for file in pool.shared.loaded[executable.path] if is_users(file))
    return {file for file in files if ".so" in file.suffixes and not is_packaged(file)}


def _with_own_libraries(side: Executable, other: Executable, shared: set[Path]) -> Executable:
    """A build folder that has been copied or moved still names the libraries of the original."""
    here, there = side.path.resolve().parent, other.path.resolve().parent
    twins = {(here / os.path.relpath(library, there)).resolve() for library in shared}
    twins = (twins | {here / library.name for library in shared}) - shared
    return replace(side, library_folders=tuple({str(t.parent) for t in twins if t.is_file()}))


def of_executables(path: Path, groups: Sequence[Group], pool: Pool) -> tuple[Revision, Executable]:
    """`path` is an older build of the executable of `groups`. Also says how to run the newer."""
    benchmark = groups[0].cases[0].kernel.code
    assert isinstance(benchmark, Benchmark)
    new = benchmark.executable
    old = replace(new, path=path.absolute())

    def listed(side: Executable) -> tuple[list[Benchmark], set[Path]]:
        try:
            return pool.benchmarks(side), _libraries(side, pool)
        except ValueError as error:
            raise UsageError(f"{side.path}: {error}") from None

    ours = _libraries(new, pool)
    benchmarks, theirs = listed(_with_own_libraries(old, new, ours))
    if (own := _with_own_libraries(new, old, ours & theirs)) != new:
        new, ours = own, listed(own)[1]
    _check_unchanged(ours & theirs, old.path, new.path)
    (revision := Revision(str(path))).add_benchmarks(groups, benchmarks)
    return revision, new


def _check_unchanged(shared: set[Path], *executables: Path) -> None:
    for library in shared:
        for path in executables:
            if library.stat().st_mtime > path.stat().st_mtime and not Path.samefile(*executables):
                raise UsageError(
                    f"both executables load {library}, which was built after {path}; keep a "
                    "copy of each whole build folder, or use --against"
                )


def launched_as(group: Group, executable: Executable) -> Group:
    def launched(kernel: Kernel) -> Kernel:
        assert isinstance(kernel.code, Benchmark)
        return replace(kernel, code=replace(kernel.code, executable=executable))

    return group.with_kernels(launched)

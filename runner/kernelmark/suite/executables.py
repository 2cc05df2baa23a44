"""A suite that is a Google Benchmark executable: its benchmarks, as groups of cases."""

import os
import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from kernelmark.model.case import Case, Group, OperationSpec, Settings
from kernelmark.model.errors import unknown
from kernelmark.model.kernel import Benchmark, Executable, Kernel
from kernelmark.model.signature import Signature
from kernelmark.model.values import Work
from kernelmark.report.google import split_name
from kernelmark.suite.document import Entry, Node
from kernelmark.suite.host import Host
from kernelmark.suite.reader import Reader, check_keys

KEY = "google_benchmark"

SETTINGS = ("min_time", "max_time", "precision", "min_effect", "repetitions", "timeout", "seed")
# Every sample costs a launch, and is worth more for coming from a fresh process.
_USUAL = Settings(min_time=Work(0.012), max_time=0.1)
# Results are shown and saved a group at a time.
_MOST_IN_GROUP = 32


def read_executable(node: Node, reader: Reader, folder: Path) -> Executable:
    """A path, which its arguments may follow. The file need not exist yet."""
    words = [reader.value(item, KEY, str) for item in node.items(KEY)]
    if isinstance(node.value, str) and not (folder / words[0]).exists():
        words = reader.value(node, KEY, shlex.split)
    return Executable(
        Path(os.path.normpath(folder.resolve() / words[0])), tuple(words[1:]), folder.resolve()
    )


def case_name_of(suite: str, benchmark: Benchmark) -> str:
    return f"{suite}/{benchmark.name}" if suite else benchmark.name


class ExecutableSuite:
    params: tuple[str, ...] = ()  # That a flag or a default could set.

    def __init__(
        self,
        name: str,
        executable: Executable,
        nodes: Mapping[str, Node],
        reader: Reader,
        host: Host,
    ) -> None:
        self._name, self._place = name, nodes[KEY]
        settings = reader.settings({key: nodes[key] for key in SETTINGS if key in nodes})
        self._settings = replace(_USUAL, **settings)
        try:
            if not executable.path.is_file():
                raise ValueError(
                    "there is no such file; build it, or give the command as `build:`. To launch "
                    "it through another program, name a script that does so"
                )
            self._benchmarks = host.benchmarks(executable)
        except ValueError as error:
            raise self._place.error(f"{executable.path}: {error}") from None
        self._baseline = None
        if node := nodes.get("baseline"):
            self._baseline = reader.value(node, "baseline", self._read_kernel)

    @classmethod
    def read(
        cls,
        name: str,
        own: Mapping[str, Entry],
        nodes: Mapping[str, Node],
        reader: Reader,
        folder: Path,
        host: Host,
    ) -> "ExecutableSuite":
        """`nodes` also has the defaults and the flags, of which only settings apply."""
        check_keys(own, (KEY, "baseline", *SETTINGS))
        nodes = {key: node for key, node in nodes.items() if key != "baseline" or key in own}
        return cls(name, read_executable(nodes[KEY], reader, folder), nodes, reader, host)

    def _read_kernel(self, text: str) -> str:
        known = dict.fromkeys(split_name(benchmark.name).kernel for benchmark in self._benchmarks)
        if text not in known:
            raise ValueError(unknown("benchmark", text, known))
        return text

    def count(self) -> int:
        return len(self._benchmarks)

    def groups(self) -> Iterator[Group]:
        """Those with the same arguments take turns."""
        by_params: dict[tuple[tuple[str, int | float | str], ...], list[Case]] = {}
        for benchmark in self._benchmarks:
            kernel, params, threads = split_name(benchmark.name)
            case = Case(
                case_name_of(self._name, benchmark), Kernel(kernel, "cpu", benchmark), threads
            )
            by_params.setdefault((*params.items(),), []).append(case)
        for items, cases in by_params.items():
            op = OperationSpec(KEY, dict(items), Signature())
            for part in self._parts(cases):
                yield Group(self._name, op, "cpu", self._settings, tuple(part), self._place.origin)

    def _parts(self, cases: Sequence[Case]) -> list[Sequence[Case]]:
        baselines = {c.threads: c.name for c in cases if c.kernel.name == self._baseline}
        if baselines:
            return [[replace(case, baseline=baselines.get(case.threads)) for case in cases]]
        return [cases[at : at + _MOST_IN_GROUP] for at in range(0, len(cases), _MOST_IN_GROUP)]

"""From a suite file to its groups of cases."""

from __future__ import annotations

import itertools
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from kernelmark import _core
from kernelmark.model import values
from kernelmark.model.case import Case, Device, Group, OperationSpec, Settings, case_name, params_on
from kernelmark.model.errors import UsageError, unknown
from kernelmark.model.kernel import Executable, Kernel, Symbol
from kernelmark.ops.built_in import OPERATIONS
from kernelmark.ops.family import Family, built_in_family
from kernelmark.suite import executables
from kernelmark.suite.definitions import (
    DEFINING_KEYS,
    ReferenceFamily,
    read_definition,
    reference_kernel,
)
from kernelmark.suite.devices import DeviceAxis
from kernelmark.suite.document import Entry, Node, read_document
from kernelmark.suite.executables import ExecutableSuite
from kernelmark.suite.host import Host
from kernelmark.suite.kernels import read_kernels
from kernelmark.suite.params import Point, Space
from kernelmark.suite.reader import SETTINGS, Reader, check_case_count, check_keys, split_list
from kernelmark.suite.user_kernels import KernelContext
from kernelmark.system import machine
from kernelmark.system.executables import is_executable

MAX_SUITES = 10_000

DEFAULTABLE = ("params", "cases", "kernels", "arrays", "threads", "device", "baseline", *SETTINGS)


@dataclass(frozen=True)
class Overrides:
    """What flags say, as typed. They beat the file."""

    keys: Mapping[str, str] = field(default_factory=dict)
    params: Mapping[str, str] = field(default_factory=dict)
    origins: Mapping[str, str] = field(default_factory=dict)  # Of keys not set by their own flag.
    is_built: bool = False  # Whether another process has run the project's build already.


@dataclass(frozen=True)
class Suites:
    groups: list[Group]
    variables: dict[str, str]
    document: Node
    context: Mapping[str, object] = field(default_factory=dict)  # For the report.
    slurm: Mapping[str, str] = field(default_factory=dict)  # Options of sbatch.


def _read_threads(text: str) -> int:
    if text.lower() == "max":
        return machine.max_threads()
    return values.whole_number(text, 1, _core.MAX_THREADS)


def _read_teams(nodes: Mapping[str, Node], reader: Reader) -> list[int]:
    threads = reader.axis(nodes.get("threads", Node("1", "")), "threads", _read_threads)
    return list(dict.fromkeys(count for count, _ in threads))


def _read_op(text: str, folder: Path, host: Host) -> Family:
    if ":" in text:
        return host.family(Symbol.parse(text, folder))
    return built_in_family(values.Choice(*OPERATIONS, "none")(text))


def _flag_entry(key: str, text: str, flag: str, is_axis: bool) -> Entry:
    return Entry(Node(key, flag), split_list(text, flag) if is_axis else Node(text, flag))


def _params_of(entries: Mapping[str, Entry]) -> dict[str, Entry]:
    return entries["params"].node.entries("params") if "params" in entries else {}


class _Suite:
    def __init__(
        self,
        entry: Entry,
        defaults: Mapping[str, Entry],
        flags: Mapping[str, Entry],
        flag_params: Mapping[str, Entry],
        reader: Reader,
        folder: Path,
        host: Host,
    ) -> None:
        self._reader = reader
        self._name = reader.value(entry.key, "a suite's name", values.name)
        own = entry.node.entries(f"the suite {self._name!r}")
        check_keys(own, ("op", executables.KEY, *DEFINING_KEYS, *DEFAULTABLE))
        nodes = {key: given.node for key, given in {**defaults, **own, **flags}.items()}
        family, reference = self._read_operation(entry, defaults, nodes, folder, host)
        self.op = family.outline
        inherited = {k: e for k, e in _params_of(defaults).items() if k in self.op.params}
        params = inherited | _params_of(own)
        self._space = Space(family, entry.key, params, nodes.get("cases"), flag_params, reader)
        self._settings = Settings(**reader.settings(nodes))
        is_backward = reader.value(
            nodes.get("backward", Node("false", "")), "backward", values.truth
        )
        context = KernelContext(
            self.op, reader, folder, nodes.get("arrays"), is_backward, flag_params
        )
        self._choices = read_kernels(nodes.get("kernels"), context, reference)
        defines = (name for c in self._choices if c.kernel.is_users for name in c.kernel.defines)
        self.params = (*self.op.params, *dict.fromkeys(defines))  # What --set can name.
        self._threads = _read_teams(nodes, reader)
        if "device" in nodes and "device" in self.op.params:
            raise nodes["device"].error(f"device: {self.op.name} has a parameter of that name")
        self._devices = DeviceAxis(nodes.get("device"), reader, host)
        self._baselines = self._read_baselines(nodes.get("baseline"), "baseline" not in own)
        self._baselines = self._baselines or ([reference] if reference else [])

    def _read_operation(
        self,
        entry: Entry,
        defaults: Mapping[str, Entry],
        nodes: Mapping[str, Node],
        folder: Path,
        host: Host,
    ) -> tuple[Family, Kernel | None]:
        """Also gives the kernel of the reference's own row, if there is one."""
        own, reader = entry.node.entries(self._name), self._reader
        if "reference" in own:
            if "op" in own:
                raise own["op"].key.error("give either `op` or `reference`, not both")
            params = _params_of(defaults) | _params_of(own)
            for case in nodes["cases"].items("cases") if "cases" in nodes else ():
                params |= case.entries("each of `cases`")
            definition = read_definition(nodes, reader, folder)
            return ReferenceFamily(definition, params), reference_kernel(definition)
        for key in own.keys() & set(DEFINING_KEYS):
            raise own[key].key.error(f"`{key}` needs a `reference`")
        if "op" not in own and ("params" in own or "kernels" not in own):
            raise entry.key.error(
                f"the suite {self._name!r} needs an `op`, such as `op: sum`, or a `reference`"
            )
        op = nodes.get("op", Node("none", ""))
        family = reader.value(op, "op", lambda text: _read_op(text, folder, host))
        if not family.outline.kernels and "kernels" not in nodes:
            raise entry.key.error(
                f"the suite {self._name!r} needs `kernels`; its op has none built in"
            )
        return family, None

    def _read_baselines(self, node: Node | None, is_inherited: bool) -> list[Kernel]:
        listed = {choice.kernel.name: choice.kernel for choice in reversed(self._choices)}
        built_in = {kernel.name for kernel in self.op.kernels}
        baselines = []
        for name, place in self._reader.axis(node, "baseline", str) if node else []:
            if name in listed:
                baselines.append(listed[name])
            elif name not in built_in:
                raise place.error(f"baseline: {unknown('kernel', name, listed)}")
            elif not is_inherited:
                raise place.error(f"baseline: {name} is not among this suite's kernels; add it")
        return baselines

    def _thread_counts(self, kernel: Kernel) -> list[int]:
        return self._threads if kernel.threaded else [1]

    def _places(self, kernel: Kernel) -> Iterator[tuple[Device | None, int]]:
        return itertools.product(self._devices.of(kernel.backend), self._thread_counts(kernel))

    def count(self) -> int:
        kernels = (choice.kernel for choice in self._choices)
        each = (len(self._devices.of(k.backend)) * len(self._thread_counts(k)) for k in kernels)
        return self._space.count * sum(each)

    def groups(self) -> Iterator[Group]:
        present = set[str]()
        for point in self._space.points():
            kernels = [c.kernel for c in self._choices if c.has_case(point.op.params)]
            present.update(kernel.name for kernel in kernels)
            yield from self._groups_at(point, kernels)
        for choice in self._choices:
            if choice.where and (name := choice.kernel.name) not in present:
                raise choice.where.node.error(f"where: it leaves no variant of {name} at all")

    def _groups_at(self, point: Point, kernels: Sequence[Kernel]) -> Iterator[Group]:
        op = point.op
        # The baseline's back end goes first, since the others' speed-ups need its time.
        by_device: dict[tuple[str, Device | None], list[Case]] = {
            (kernel.backend, device): []
            for kernel in self._baselines
            for device in self._devices.of(kernel.backend)
        }
        first = {kernel.name: kernel for kernel in reversed(kernels)}
        baselines = [first.get(kernel.name, kernel) for kernel in self._baselines]
        for kernel in kernels:
            for device, threads in self._places(kernel):
                name = case_name(self._name, kernel, params_on(op, device), threads)
                baseline = self._baseline_name(baselines, op, kernel, device, threads)
                case = Case(name, kernel, threads, baseline)
                by_device.setdefault((kernel.backend, device), []).append(case)
        for (backend, device), cases in by_device.items():
            if cases:
                yield Group(
                    self._name, op, backend, self._settings, tuple(cases), point.size_origin, device
                )

    def _baseline_name(
        self,
        baselines: Sequence[Kernel],
        op: OperationSpec,
        kernel: Kernel,
        device: Device | None,
        threads: int,
    ) -> str | None:
        """Of the same back end, device and thread count, as far as the suite has such a one."""
        if not baselines:
            return None
        baseline = next((b for b in baselines if b.backend == kernel.backend), None)
        baseline = baseline or baselines[0]
        counts = self._thread_counts(baseline)
        if threads not in counts or baseline.backend != kernel.backend:
            threads = max(counts)
        if device not in (devices := self._devices.of(baseline.backend)):
            device = devices[0]
        return case_name(self._name, baseline, params_on(op, device), threads)


def read_build(root: Node) -> str | None:
    """The project's own build command, as a script. Its variables are the shell's to fill in."""
    if not (entry := root.entries("a suite file").get("build")):
        return None
    if not (script := "\n".join(item.text("build") for item in entry.node.items("build")).strip()):
        raise entry.key.error("build has no value; give a command, such as `make`")
    return script


def _flags(overrides: Overrides) -> dict[str, Entry]:
    return {
        key: _flag_entry(
            key,
            text,
            overrides.origins.get(key, f"--{key.replace('_', '-')}"),
            is_axis=key == "threads",
        )
        for key, text in overrides.keys.items()
    }


def read_flags(overrides: Overrides, usual: Settings) -> tuple[Settings, list[int]]:
    """The settings and the thread counts, where no suite file gives any."""
    nodes, reader = {key: flag.node for key, flag in _flags(overrides).items()}, Reader(os.environ)
    return replace(usual, **reader.settings(nodes)), _read_teams(nodes, reader)


def _load_executable(path: Path, host: Host, overrides: Overrides) -> Suites:
    """With no suite file, its benchmarks keep their own names."""
    for flag in ("--set",) * bool(overrides.params) + ("--threads",) * (
        "threads" in overrides.keys
    ):
        raise UsageError(f"{flag}: an executable's cases are its own; choose some with --filter")
    place, reader = Node({}, str(path)), Reader(os.environ)
    nodes = {executables.KEY: place} | {key: flag.node for key, flag in _flags(overrides).items()}
    executable = Executable(path.parent.resolve() / path.name, (), Path.cwd())
    suite = ExecutableSuite("", executable, nodes, reader, host)
    check_case_count(suite.count(), place)
    return Suites(list(suite.groups()), {}, place)


def load_suites(
    path: Path, host: Host, overrides: Overrides | None = None, root: Node | None = None
) -> Suites:
    """`root` stands in for the file's content."""
    overrides = overrides or Overrides()
    if not root and is_executable(path):
        return _load_executable(path, host, overrides)
    root = root or read_document(path)
    # Keys that start with x- are a place to define anchors.
    top = {k: e for k, e in root.entries("a suite file").items() if not k.startswith("x-")}
    check_keys(top, ("build", "defaults", "slurm", "suites"))
    if "suites" not in top or not top["suites"].node.value:
        raise root.error("there are no suites; list them under `suites:`")
    has_defaults = "defaults" in top and top["defaults"].node.value != ""
    defaults = top["defaults"].node.entries("defaults") if has_defaults else {}
    if "op" in defaults:
        raise defaults["op"].key.error("`op` has no default; give it in each suite")
    check_keys(defaults, DEFAULTABLE)

    flags = _flags(overrides)
    flag_params = {k: _flag_entry(k, text, "--set", True) for k, text in overrides.params.items()}
    reader = Reader(os.environ)
    if len(top["suites"].node.entries("suites")) > MAX_SUITES:
        raise top["suites"].key.error(f"a file may have at most {MAX_SUITES:,} suites")
    if (script := read_build(root)) and not overrides.is_built:
        host.build(script, path.parent)
    suites, total = list[_Suite | ExecutableSuite](), 0
    suite: _Suite | ExecutableSuite
    for entry in top["suites"].node.entries("suites").values():
        if isinstance(own := entry.node.value, dict) and executables.KEY in own:
            name = reader.value(entry.key, "a suite's name", values.name)
            nodes = {key: given.node for key, given in {**defaults, **own, **flags}.items()}
            suite = ExecutableSuite.read(name, own, nodes, reader, path.parent, host)
        else:
            suite = _Suite(entry, defaults, flags, flag_params, reader, path.parent, host)
        suites.append(suite)
        check_case_count(total := total + suite.count(), entry.key)
    known_params = dict.fromkeys(name for suite in suites for name in suite.params)
    check_keys(_params_of(defaults) | flag_params, known_params, "parameter")

    groups = [group for suite in suites for group in suite.groups()]
    if not groups:
        raise UsageError(f"{root.origin}: none of the kernels takes these parameters")
    sbatch = top["slurm"].node.entries("slurm") if "slurm" in top else {}
    # With a reader of its own, since where a run went is no part of what it measured.
    slurm = {name: Reader(os.environ).value(e.node, name, str) for name, e in sbatch.items()}
    return Suites(groups, reader.variables, root, slurm=slurm)

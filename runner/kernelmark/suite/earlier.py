"""What an earlier version of a suite file said. No user's code is run to read it."""

import contextlib
import difflib
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from kernelmark.model.case import Group, OperationSpec
from kernelmark.model.errors import UsageError
from kernelmark.model.kernel import Executable, Kernel
from kernelmark.ops.family import Outline, built_in_family
from kernelmark.ops.reference_runs import ROUNDINGS
from kernelmark.suite import executables
from kernelmark.suite.document import Entry, Node, read_document
from kernelmark.suite.expand import read_build
from kernelmark.suite.reader import Reader
from kernelmark.suite.user_kernels import KernelContext, read_user_kernels

# How much of its text something must keep, for a new name to count as a rename.
_ALIKE = 0.5


@dataclass
class EarlierSuite:
    name: str
    kernels: list[Kernel] = field(default_factory=list)
    unreadable: dict[str, str] = field(default_factory=dict)  # The reason, by the kernel's name.
    executable: Executable | None = None


def most_alike(words: Sequence[str], candidates: Mapping[str, Sequence[str]]) -> str | None:
    matchers = {k: difflib.SequenceMatcher(None, words, other) for k, other in candidates.items()}
    scores = {key: matcher.quick_ratio() for key, matcher in matchers.items()}
    best = max(scores, key=scores.__getitem__, default=None)
    return best if best is not None and scores[best] >= _ALIKE else None


def _words(node: Node) -> Iterator[str]:
    if isinstance(node.value, dict):
        for key, entry in node.value.items():
            yield from (f"{key} {word}" for word in _words(entry.node))
    elif isinstance(node.value, list):
        yield from (word for item in node.value for word in _words(item))
    else:
        yield node.value


def _entries(node: Node | None) -> dict[str, Entry]:
    return node.value if node and isinstance(node.value, dict) else {}


def _child(node: Node | None, key: str) -> Node | None:
    return entry.node if (entry := _entries(node).get(key)) else None


def _suites(root: Node | None) -> dict[str, Node]:
    return {name: entry.node for name, entry in _entries(_child(root, "suites")).items()}


def _all_words(root: Node) -> list[str]:
    return [word for suite in _suites(root).values() for word in _words(suite)]


class EarlierFile:
    def __init__(self, path: Path | None = None, root: Node | None = None) -> None:
        self.path, self._root = path, root
        self._reader = Reader(os.environ)

    @property
    def build_command(self) -> str | None:
        return read_build(self._root) if self._root else None

    @staticmethod
    def renamed_from(today: Node, gone: Mapping[str, Path]) -> str | None:
        """Of files that no longer exist, the one that today's suite file was."""
        candidates = {}
        for name, path in gone.items():
            with contextlib.suppress(UsageError):
                candidates[name] = _all_words(read_document(path))
        return most_alike(_all_words(today), candidates)

    def suites(
        self, today: Node, groups: Iterable[Group]
    ) -> tuple[dict[str, EarlierSuite], list[str]]:
        """By their present names, and the names of those that have been removed."""
        then, ops = _suites(self._root), {group.suite: group.op for group in groups}
        gone = {
            name: list(_words(node)) for name, node in then.items() if name not in _suites(today)
        }
        found = {}
        for suite, node in _suites(today).items():
            name = suite if suite in then else most_alike(list(_words(node)), gone)
            if name is not None and suite in ops:
                gone.pop(name, None)
                found[suite] = self._suite(name, then[name], ops[suite])
        return found, list(gone)

    def _suite(self, name: str, node: Node, spec: OperationSpec) -> EarlierSuite:
        assert self.path
        suite, folder = EarlierSuite(name), self.path.parent

        def key(key: str) -> Node | None:
            return _child(node, key) or _child(_child(self._root, "defaults"), key)

        if program := _child(node, executables.KEY):
            suite.executable = executables.read_executable(program, self._reader, folder)
            return suite
        built_in = built_in_family(spec.built_in).outline
        roundings = ROUNDINGS if spec.definition else (*built_in.roundings, *ROUNDINGS)
        op = Outline(spec.name, built_in.kernels, (*spec.params,), (), roundings)
        context, listed = KernelContext(op, self._reader, folder, key("arrays")), key("kernels")
        for item in listed.items("kernels") if listed and listed.value else ():
            if kernel := _child(item, "name"):
                try:
                    suite.kernels += read_user_kernels(item, context)
                except UsageError as error:
                    suite.unreadable[str(kernel.value)] = str(error)
        return suite

"""YAML as a tree of texts that know their lines. Readers give them meaning, so `010` can be ten."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import yaml

from kernelmark.model.errors import UsageError

MAX_FILE_BYTES = 1 << 20
MAX_DEPTH = 20
MAX_NODES = 1_000_000  # With every alias written out.

_Loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


@dataclass(frozen=True)
class Node:
    value: str | list[Node] | dict[str, Entry]
    origin: str  # `file:line`, or a flag.
    size: int = 1
    payload: object = None  # In a suite given from Python, the object that the text only names.

    def error(self, message: str) -> UsageError:
        return UsageError(f"{self.origin}: {message}")

    def text(self, role: str) -> str:
        if not isinstance(self.value, str):
            kind = "a list" if isinstance(self.value, list) else "a mapping"
            raise self.error(f"{role} must be a single value, not {kind}")
        return self.value

    def entries(self, role: str) -> dict[str, Entry]:
        if not isinstance(self.value, dict):
            raise self.error(f"{role} must be a mapping, with a `key: value` for each entry")
        return self.value

    def items(self, role: str) -> list[Node]:
        """The items of a list; anything else stands for a list of itself."""
        if self.value == []:
            raise self.error(f"{role} is an empty list")
        return self.value if isinstance(self.value, list) else [self]


@dataclass(frozen=True)
class Entry:
    key: Node
    node: Node


class _Builder:
    def __init__(self, name: str, events: Iterator[yaml.Event]) -> None:
        self._name, self._events = name, events
        self._anchors: dict[str, Node] = {}

    def _origin(self, event: yaml.Event) -> str:
        return f"{self._name}:{event.start_mark.line + 1 if event.start_mark else 1}"

    def document(self) -> Node:
        markers = (yaml.StreamStartEvent, yaml.DocumentStartEvent, yaml.DocumentEndEvent)
        starts = (event for event in self._events if not isinstance(event, markers))
        roots = [self._node(e, 0) for e in starts if not isinstance(e, yaml.StreamEndEvent)]
        roots = [root for root in roots if root.value != ""]
        if not roots:
            raise UsageError(f"{self._name}:1: the file is empty; `bench init` writes an example")
        if len(roots) > 1:
            raise roots[1].error("a second document starts here; a suite file holds one")
        return roots[0]

    def _children(self, depth: int) -> Iterator[Node]:
        while not isinstance(event := next(self._events), yaml.CollectionEndEvent):
            yield self._node(event, depth + 1)

    def _node(self, event: yaml.Event, depth: int) -> Node:
        origin = self._origin(event)
        if depth > MAX_DEPTH:
            raise UsageError(f"{origin}: nested more than {MAX_DEPTH} deep")
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                raise UsageError(f"{origin}: no anchor &{event.anchor} is complete before here")
            return self._anchors[event.anchor]
        if tag := getattr(event, "tag", None):
            raise UsageError(f"{origin}: suite files take no tags, such as {tag}")
        if isinstance(event, yaml.ScalarEvent):
            node = Node(event.value, origin)
        else:
            children = list(self._children(depth))
            size = 1 + sum(child.size for child in children)
            if size > MAX_NODES:
                raise UsageError(f"{origin}: aliases expand to more than {MAX_NODES:,} values")
            is_list = isinstance(event, yaml.SequenceStartEvent)
            node = Node(children if is_list else _mapping(children), origin, size)
        if anchor := getattr(event, "anchor", None):
            self._anchors[anchor] = node
        return node


def _mapping(children: list[Node]) -> dict[str, Entry]:
    own: dict[str, Entry] = {}
    for key, node in zip(children[::2], children[1::2], strict=True):
        name = key.text("a key")
        if name in own:
            first_line = own[name].key.origin.rpartition(":")[2]
            raise key.error(f"duplicate key {name!r}, first given on line {first_line}")
        own[name] = Entry(key, node)
    merged: dict[str, Entry] = {}
    if merge := own.pop("<<", None):
        for source in merge.node.items("<<"):
            merged = source.entries("what << merges") | merged
    return merged | own


def _explain(path: Path, content: bytes, error: yaml.MarkedYAMLError) -> UsageError:
    lines = content.decode(errors="replace").replace("\0", "").splitlines()
    number = error.problem_mark.line if error.problem_mark else 0
    line = lines[number] if number < len(lines) else ""
    if "flow" in (error.context or "") and re.search(r"""(?<!["'])\$\{""", line):
        cause = 'inside {...} or [...] a variable must be quoted, as in "${NAME:-1}"'
    elif "\t" in line[: len(line) - len(line.lstrip())]:
        cause = "the line is indented with a tab; YAML takes only spaces"
    elif pasted := [
        n for n in (number, number - 1) if "\N{NO-BREAK SPACE}" in "".join(lines[n : n + 1])
    ]:
        number, cause = pasted[0], "the line has a no-break space; YAML takes only plain ones"
    elif line.startswith("```"):
        cause = "the line is a Markdown fence; remove it"
    elif error.context and error.context_mark:
        cause = f"{error.problem}, {error.context} from line {error.context_mark.line + 1}"
    else:
        cause = str(error.problem)
    return UsageError(f"{path}:{number + 1}: {cause}")


def read_document(path: Path) -> Node:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        hint = "; `bench init` writes a suite file" if isinstance(error, FileNotFoundError) else ""
        raise UsageError(f"cannot read {path}: {error.strerror}{hint}") from None
    if len(content) > MAX_FILE_BYTES:
        raise UsageError(f"{path}: a suite file may have at most {MAX_FILE_BYTES >> 20} MiB")
    try:
        return _Builder(str(path), yaml.parse(content, _Loader)).document()
    except yaml.MarkedYAMLError as error:
        raise _explain(path, content, error) from None
    except yaml.reader.ReaderError as error:
        line = content.count(b"\n", 0, error.position) + 1
        raise UsageError(f"{path}:{line}: not text ({error.reason}); save it as UTF-8") from None

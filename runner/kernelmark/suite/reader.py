"""Reading values out of nodes, with variables filled in and faults placed."""

import dataclasses
import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeVar

from kernelmark.model.case import Settings
from kernelmark.model.errors import unknown
from kernelmark.suite.document import Entry, Node

Parsed = TypeVar("Parsed")

MAX_CASES = 100_000
SETTINGS = {setting.name: setting.metadata["read"] for setting in dataclasses.fields(Settings)}

_VARIABLE = re.compile(r"\$\{(?:([A-Za-z_]\w*)(?::-([^{}]*))?\})?")


def check_keys(entries: Mapping[str, Entry], known: Iterable[str], kind: str = "key") -> None:
    names = list(known)
    for name, entry in entries.items():
        if name not in names:
            raise entry.key.error(unknown(kind, name, names))


def check_case_count(count: int, place: Node) -> None:
    """`count` may be a lower bound, so that a file is refused before it has all been read."""
    if count > MAX_CASES:
        raise place.error(f"this makes at least {count:,} cases; the most is {MAX_CASES:,}")


def split_list(text: str, origin: str) -> Node:
    """A variable or a flag that may hold several values."""
    items = [item.strip() for item in text.strip().removeprefix("[").removesuffix("]").split(",")]
    if re.search(r"\d,0\d|^0,\d", text):
        raise Node(text, origin).error(
            f"{text!r} could be a list or one number; write 1_000 or 0.5 for a number, and put "
            "a space after each comma of a list"
        )
    return Node([Node(item, origin) for item in items], origin)


class Reader:
    def __init__(self, environment: Mapping[str, str]) -> None:
        self._environment = environment
        self._given: dict[str, dict[str, None]] = {}

    @property
    def variables(self) -> dict[str, str]:
        """Those that were named, with the values they gave. An unset one may have given several."""
        return {name: " or ".join(texts) for name, texts in self._given.items()}

    def _filled(self, node: Node, role: str) -> Node:
        """A scalar with its variables replaced. Those that the user set join its origin."""
        set_by_user = []

        def substitute(match: re.Match[str]) -> str:
            name, default = match.groups()
            if not name:
                raise node.error(f"{role}: write a variable as ${{NAME}} or ${{NAME:-default}}")
            if value := self._environment.get(name, "").strip():
                set_by_user.append(f"{name}={value}")
            elif default is None:
                raise node.error(f"{role}: the variable {name} is unset or empty, with no default")
            self._given.setdefault(name, {})[text := value or default] = None
            return text

        text = _VARIABLE.sub(substitute, node.text(role))
        return Node(text, ": ".join((node.origin, *set_by_user)))

    @staticmethod
    def _parse(node: Node, role: str, parse: Callable[[str], Parsed]) -> Parsed:
        if not (text := node.text(role).strip()):
            raise node.error(f"{role} has no value")
        try:
            return parse(text)
        except ValueError as error:
            raise node.error(f"{role}: {error}") from None

    def value(self, node: Node, role: str, parse: Callable[[str], Parsed]) -> Parsed:
        return self._parse(self._filled(node, role), role, parse)

    def settings(self, nodes: Mapping[str, Node]) -> dict[str, Any]:
        """Of those keys that are fields of Settings."""
        return {k: self.value(nodes[k], k, read) for k, read in SETTINGS.items() if k in nodes}

    def axis(
        self, node: Node, role: str, parse: Callable[[str], Parsed]
    ) -> list[tuple[Parsed, Node]]:
        """Each value, with its place, of a list, a scalar or a variable that holds a list."""
        found = []
        check_case_count(len(node.items(role)), node)
        for item in node.items(role):
            filled = self._filled(item, role)
            if filled.value != item.value:
                filled = split_list(filled.text(role), filled.origin)
            found += [(self._parse(part, role, parse), part) for part in filled.items(role)]
        return found

"""What can go wrong: with the user's request, with this machine, or with one case."""

import difflib
from collections.abc import Iterable
from typing import Literal

Status = Literal["wrong", "error", "crashed", "timeout"]
# How a case's message starts if the fault is the reference's.
NOT_CHECKED = "not checked, because"


class UsageError(Exception):
    """A bad suite, variable, flag or file. The message is complete, and needs no traceback."""


class MissingBackend(Exception):
    """A back end that the user requires cannot run here."""


class HungUp(KeyboardInterrupt):
    """The terminal has closed. Nobody has asked for work elsewhere to stop."""


class Unavailable(Exception):
    """Something cannot run here, so its cases are skipped. The message gives reason and remedy."""


class CaseFailed(Exception):
    """A case gets no time. The message says why."""

    def __init__(self, status: Status, message: str) -> None:
        super().__init__(status, message)
        self.status, self.message = status, message

    def __str__(self) -> str:
        return self.message


class Mismatch(CaseFailed):
    """A kernel's result is wrong. The message says where and how."""

    def __init__(self, message: str) -> None:
        super().__init__("wrong", message)
        self.args = (message,)


class BuildFailed(CaseFailed):
    """A Python kernel does not compile or load."""

    def __init__(self, message: str) -> None:
        super().__init__("error", message)
        self.args = (message,)


def unknown(kind: str, name: str, known: Iterable[str]) -> str:
    """Says that `name` is not among `known`, and offers the nearest name, or else all of them."""
    names = list(known)
    nearest = difflib.get_close_matches(name.lower(), names, n=1)
    advice = f"did you mean {nearest[0]!r}?" if nearest else f"use one of {', '.join(names)}"
    return f"unknown {kind} {name!r}; {advice}"

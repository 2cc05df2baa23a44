"""Faults in what the user asked for."""

import difflib
from collections.abc import Iterable


class UsageError(Exception):
    """A bad suite, variable, flag or file. The message is complete, and needs no traceback."""


class MissingBackend(Exception):
    """A back end that the user requires cannot run here."""


def unknown(kind: str, name: str, known: Iterable[str]) -> str:
    """Says that `name` is not among `known`, and offers the nearest name, or else all of them."""
    names = list(known)
    nearest = difflib.get_close_matches(name.lower(), names, n=1)
    advice = f"did you mean {nearest[0]!r}?" if nearest else f"use one of {', '.join(names)}"
    return f"unknown {kind} {name!r}; {advice}"

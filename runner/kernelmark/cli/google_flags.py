"""Google Benchmark's `--benchmark_*` flags and `BENCHMARK_*` variables."""

from __future__ import annotations

import dataclasses
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import click

from kernelmark.model.errors import UsageError, unknown

_PREFIX = "--benchmark_"
_FORMATS = ("console", "json", "csv")
_TRUTHS = dict.fromkeys(("", "1", "t", "y", "true", "yes", "on"), True) | dict.fromkeys(
    ("0", "f", "n", "false", "no", "off"), False
)


def _boolean(text: str) -> bool:
    if text.lower() not in _TRUTHS:
        raise ValueError(f"{text!r} is neither true nor false")
    return _TRUTHS[text.lower()]


def _one_of(*options: str) -> Callable[[str], str]:
    def read(text: str) -> str:
        if text.lower() not in options:
            raise ValueError(unknown("value", text, options))
        return text.lower()

    return read


def _always(reason: str) -> Callable[[str], bool]:
    def read(text: str) -> bool:
        if not _boolean(text):
            raise ValueError(f"false has no meaning here, since {reason}")
        return True

    return read


def _refuse_counters(text: str) -> None:
    raise ValueError("has no meaning here, since kernelmark reads no hardware counters")


def _pairs(text: str) -> dict[str, str]:
    pairs = [pair.partition("=") for pair in text.split(",") if pair]
    if not all(key and equals for key, equals, _ in pairs):
        raise ValueError(f"write key=value,key=value, not {text!r}")
    return {key: value for key, _, value in pairs}


def _flag(read: Callable[[str], object], default: object = None) -> Any:
    return field(default=default, metadata={"read": read})


@dataclass(frozen=True)
class GoogleFlags:
    list_tests: bool = _flag(_boolean, False)
    filter: str | None = _flag(str)
    min_time: str | None = _flag(str)
    min_warmup_time: str | None = _flag(str)
    repetitions: str | None = _flag(str)
    dry_run: bool = _flag(_boolean, False)
    enable_random_interleaving: bool = _flag(_always("samples are always interleaved"), True)
    report_aggregates_only: bool = _flag(_boolean, False)
    display_aggregates_only: bool = _flag(_boolean, False)
    format: str = _flag(_one_of(*_FORMATS), "console")
    out: Path | None = _flag(lambda text: Path(text) if text else None)
    out_format: str = _flag(_one_of(*_FORMATS), "json")
    color: bool | None = _flag(lambda text: None if text.lower() == "auto" else _boolean(text))
    counters_tabular: bool = _flag(_always("counters are always columns"), True)
    perf_counters: None = _flag(_refuse_counters)
    context: dict[str, str] | None = _flag(_pairs)
    time_unit: str | None = _flag(_one_of("ns", "us", "ms", "s"))
    # For each one that was given, the flag or variable that gave it.
    origins: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def read(cls, arguments: Sequence[str], environment: Mapping[str, str]) -> GoogleFlags:
        readers = {f.name: f.metadata["read"] for f in dataclasses.fields(cls) if f.metadata}
        variables = {name: f"BENCHMARK_{name.upper()}" for name in readers}
        given = {n: (key, environment[key]) for n, key in variables.items() if environment.get(key)}
        for argument in arguments:
            flag, equals, text = argument.partition("=")
            if flag == "--v":
                raise UsageError("--v has no meaning here, since kernelmark has no log levels")
            if (name := flag.removeprefix(_PREFIX)) not in readers:
                raise UsageError(unknown("flag", flag, (_PREFIX + known for known in readers)))
            is_switch = isinstance(getattr(cls, name), bool) or name == "color"
            if not (equals or is_switch):
                raise UsageError(f"{flag} needs a value, written as {flag}=VALUE")
            given[name] = flag, text
        found = {}
        for name, (origin, text) in given.items():
            try:
                found[name] = readers[name](text)
            except ValueError as error:
                raise UsageError(f"{origin}: {error}") from None
        return cls(**found, origins={name: origin for name, (origin, _) in given.items()})


class TakesGoogleFlags(click.Command):
    """Gives its function a `google` argument. Click would let a bare flag take the next word."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        theirs = [a for a in args if a.startswith(_PREFIX) or a.partition("=")[0] == "--v"]
        rest = super().parse_args(ctx, [argument for argument in args if argument not in theirs])
        if not ctx.resilient_parsing:
            ctx.params["google"] = GoogleFlags.read(theirs, os.environ)
        return rest

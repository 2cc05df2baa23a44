"""Readers for the values that people type. Each raises ValueError with the cause."""

import math
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from decimal import Decimal

from kernelmark.model.errors import UsageError, unknown

Value = int | float | str

MAX_COUNT = 2**62

_NUMBER = r"[-+]?(?:\d[\d_]*\.?[\d_]*|\.\d+)(?:[eE][-+]?\d{1,3})?"
_QUANTITY = re.compile(rf"({_NUMBER})\s*([^\d\s.,^]*)", re.ASCII)
_POWER = re.compile(r"(\d{1,4})\s*(?:\^|\*\*)\s*(\d{1,3})", re.ASCII)

_MULTIPLES = {"": 1} | {
    prefix + marker: base**power
    for power, prefix in enumerate("kmgt", start=1)
    for marker, base in (("", 1000), ("i", 1024))
}
_MICRO = ("us", "\N{MICRO SIGN}s", "\N{GREEK SMALL LETTER MU}s")
_SECONDS = {"": 1.0, "s": 1.0, "ms": 1e-3, "ns": 1e-9, "min": 60.0} | dict.fromkeys(_MICRO, 1e-6)
FORMAT_ALIASES = {
    "float32": "fp32",
    "float": "fp32",
    "f32": "fp32",
    "float16": "fp16",
    "half": "fp16",
    "f16": "fp16",
    "bfloat16": "bf16",
    "float64": "fp64",
    "double": "fp64",
    "f64": "fp64",
    "null": "none",
}


class ByteCount(int):
    """A size given in bytes, which the operation turns into a number of elements."""


@dataclass(frozen=True)
class Work:
    """An amount of timed work."""

    seconds: float = 0.0
    iterations: int = 0


def _quantity(text: str, expected: str) -> tuple[Decimal, str]:
    match = _QUANTITY.fullmatch(text)
    if not match:
        hint = "; write decimals with a point, and lists as [a, b]" if "," in text else ""
        raise ValueError(f"{text!r} is not {expected}{hint}")
    return Decimal(match[1].replace("_", "")), match[2].lower()


def whole_number(text: str, least: int = 0, most: int = MAX_COUNT) -> int:
    expected = "a count, such as 1000, 1e6, 256Mi or 2^28"
    if power := _POWER.fullmatch(text):
        number = Decimal(power[1]) ** int(power[2]) if int(power[1]) else Decimal(0)
    else:
        number, suffix = _quantity(text, expected)
        # A small m could as well mean milli.
        if suffix not in _MULTIPLES or text.endswith("m"):
            raise ValueError(f"{text!r} is not {expected}")
        number *= _MULTIPLES[suffix]
    if number < least:
        raise ValueError(f"must be at least {least}, not {text}")
    if number > most:
        raise ValueError(f"must be at most {most}, not {text}")
    if number != int(number):
        raise ValueError(f"must be a whole number, not {text}")
    return int(number)


def count(text: str) -> int:
    return whole_number(text, least=1)


def name(text: str) -> str:
    if "/" in text or not text.isprintable():
        raise ValueError(f"{text!r} cannot be part of a case name; leave out / and control codes")
    return text


def integer(text: str) -> int:
    return whole_number(text, least=-MAX_COUNT)


def truth(text: str) -> bool:
    return Choice("true", "false")(text) == "true"


def count_or_bytes(text: str) -> int:
    if re.fullmatch(r"[\d.].*[\d\sKMGTikmgt][Bb]", text):
        return ByteCount(count(text[:-1].strip().upper()))
    return count(text)


def real(text: str) -> float:
    number, suffix = _quantity(text, "a number")
    if suffix or not math.isfinite(float(number)):
        raise ValueError(f"{text!r} is not a finite number")
    return float(number)


def _measure(text: str, units: dict[str, float], expected: str) -> float:
    number, unit = _quantity(text, expected)
    if unit not in units or not math.isfinite(float(number)):
        raise ValueError(f"{text!r} is not {expected}")
    if number < 0:
        raise ValueError(f"must not be negative, but is {text}")
    return float(number) * units[unit]


def seconds(text: str) -> float:
    return _measure(text, _SECONDS, "a time, such as 100ms, 2s or 0.5")


def fraction(text: str) -> float:
    return _measure(text, {"": 1.0, "%": 0.01}, "a fraction, such as 1% or 1e-3")


def percentage(text: str) -> float:
    if (share := fraction(text)) >= 1 and "%" not in text:
        raise ValueError(f"{text} would mean {share:.0%}; write {text}% or {share:.0%}")
    return share


def margin(flag: str, given: str | float | None) -> float | None:
    """A percentage given to a command or a function. Unlike the rest, this raises UsageError."""
    try:
        return None if given is None else percentage(str(given).strip())
    except ValueError as error:
        raise UsageError(f"{flag}: {error}") from None


def work(text: str) -> Work:
    if text.lower().endswith("x"):
        return Work(iterations=count(text[:-1].strip()))
    return Work(seconds=_measure(text, _SECONDS, "a time or a count, such as 100ms, 2s or 100x"))


def positive(read: Callable[[str], float]) -> Callable[[str], float]:
    def read_positive(text: str) -> float:
        if (value := read(text)) <= 0:
            raise ValueError(f"must be above zero, not {text}")
        return value

    return read_positive


class Choice:
    """A reader for one of `options`, in any case, or by another usual name of a number format."""

    def __init__(self, *options: str) -> None:
        self.options = options
        self.spellings = {alias: name for alias, name in FORMAT_ALIASES.items() if name in options}
        self.spellings |= {option.lower(): option for option in options}

    def __call__(self, text: str) -> str:
        if found := self.spellings.get(text.lower()):
            return found
        raise ValueError(unknown("value", text, self.options))


def show_bytes(size: float) -> str:
    units = ("B", "KiB", "MiB", "GiB", "TiB", "PiB")
    power = min(max(int(size).bit_length() - 1, 0) // 10, len(units) - 1)
    return f"{size / 1024**power:.4g} {units[power]}"


def show_value(value: Value) -> str:
    return repr(value).removesuffix(".0") if isinstance(value, float) else str(value)


def as_python(value: Value) -> Value | None:
    """A define is a whole number or else text, which may spell another of Python's constants."""
    if not isinstance(value, str):
        return value
    constants = {"true": True, "false": False, "none": None, "null": None}
    return float(value) if re.fullmatch(_NUMBER, value) else constants.get(value.lower(), value)


def name_parts(params: Mapping[str, Value]) -> list[str]:
    return [f"{name}:{show_value(value)}" for name, value in params.items()]

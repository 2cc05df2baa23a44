"""Numbers and text as tables show them."""

from collections.abc import Mapping, Sequence

from kernelmark.report.model import NANOSECONDS_IN


def _scaled(value: float, units: Sequence[str]) -> str:
    """Four digits, in the largest of `units`, a thousand apart, that keeps the value above one."""
    step = 0
    while step < len(units) - 1 and value >= 999.95:
        value, step = value / 1000, step + 1
    decimals = 3 if value < 9.9995 else 2 if value < 99.995 else 1
    return f"{value:.{decimals}f} {units[step]}"


def time(nanoseconds: float, unit: str | None = None) -> str:
    if unit:
        value = nanoseconds / NANOSECONDS_IN[unit]
        return f"{value:.4g} {unit}" if value < 1 else _scaled(value, [unit])
    return _scaled(nanoseconds, list(NANOSECONDS_IN))


def rate(bytes_per_second: float) -> str:
    return _scaled(bytes_per_second, ("B/s", "kB/s", "MB/s", "GB/s", "TB/s"))


def flop_rate(flops_per_second: float) -> str:
    return _scaled(flops_per_second, [f"{prefix}FLOP/s" for prefix in ("", *"kMGTP")])


def percent(fraction: float) -> str:
    return f"{fraction:.1%}" if fraction < 0.0995 else f"{fraction:.0%}"


def error(relative: float) -> str:
    if relative == 0:
        return "0"
    return f"{relative:.2%}" if 0.01 <= relative < 1 else f"{relative:.1e}"


def factor(ratio: float) -> str:
    return f"{ratio:.0f}x" if ratio >= 100 else f"{ratio:.2f}x" if ratio >= 0.1 else f"{ratio:.2g}x"


def params(values: Mapping[str, int | float | str]) -> str:
    return " ".join(
        f"{name}={value:g}" if isinstance(value, float) else f"{name}={value}"
        for name, value in values.items()
    )


def change(speedup: float) -> str:
    """In time."""
    growth = 1 / speedup - 1
    return f"{growth:+.1%}" if -1 < growth < 0.9995 else f"{growth:+.0%}"


def count(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"


def printable(text: str) -> str:
    """With control codes spelt out."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() or c == "\n" else repr(c)[1:-1] for c in text)

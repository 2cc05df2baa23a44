"""Student's t distribution. Importing SciPy for it would take as long as a small comparison."""

import functools
import math


def cdf(t: float, freedom: int) -> float:
    """By the finite series that whole degrees of freedom allow (Abramowitz and Stegun, 26.7)."""
    angle, is_odd = math.atan(t / math.sqrt(freedom)), freedom % 2
    term, total = math.cos(angle) if is_odd else 1.0, 0.0
    for step in range(1 + is_odd, freedom, 2):
        total += term
        term *= math.cos(angle) ** 2 * step / (step + 1)
    central = math.sin(angle) * total
    return (1 + (2 / math.pi * (angle + central) if is_odd else central)) / 2


@functools.cache
def critical_value(tail: float, freedom: int) -> float:
    """The t above which that share of the distribution lies."""
    low, high = 0.0, 1e6
    for _ in range(60):
        middle = (low + high) / 2
        low, high = (middle, high) if cdf(-middle, freedom) > tail else (low, middle)
    return high

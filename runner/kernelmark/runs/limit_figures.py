"""Saying in a row which limit binds, and what else the reader must know of it."""

from collections.abc import Iterator

from msgspec import UNSET

from kernelmark.backends.arithmetic import LibraryProduct
from kernelmark.backends.gpu.health import POWER_CAP
from kernelmark.measure.group_limits import Fractions
from kernelmark.model.case import Group
from kernelmark.report.aggregates import MOST_OF_LIMIT, set_limit
from kernelmark.report.model import NANOSECONDS_IN, Row

_UNCOUNTED = "its arithmetic is not counted, and may be what holds it back; give `flops` to tell"
_PAST_THE_PEAK = (
    "it is past the peak, so it does fewer FLOPs than are counted, or does them in a narrower "
    "format than its `rounding`"
)


def _is_overhead(seconds: float, limit_seconds: float, call_cost: float) -> bool:
    """A call may cost several times the least, but a long one is slow for some other reason."""
    is_tiny = limit_seconds < call_cost / 10
    return limit_seconds < call_cost and seconds < (20 if is_tiny else 4) * call_cost


def _notes(row: Row, group: Group, fractions: Fractions, call_cost: float) -> Iterator[str]:
    seconds, fraction = row.real_time / NANOSECONDS_IN["s"], row.limit_fraction or 0.0
    if _is_overhead(seconds, fraction * seconds, call_cost):
        step = "call" if group.backend == "cpu" else "launch"
        yield f"the case is so small that the cost of a {step} bounds its time"
    elif group.op.signature.flops is None and group.op.users_code:
        yield _UNCOUNTED
    if row.limit_kind == "compute":
        if isinstance(fractions.peak.kernel, LibraryProduct):
            yield "a library stands in for the hardware's peak, which is higher"
        elif (row.limit_fraction_low or 0.0) > MOST_OF_LIMIT:
            yield _PAST_THE_PEAK


def add_limit(row: Row, group: Group, fractions: Fractions, call_cost: float) -> None:
    """`call_cost` is about the least seconds that a call of such a kernel takes."""
    memory, compute, peak = fractions
    if memory and row.bytes_per_second:
        # The limit kernels move the operation's bytes, and a set-up may leave fewer.
        moved = row.bytes_per_second * row.real_time / NANOSECONDS_IN["s"]
        memory = memory.times(moved / group.op.signature.bytes_moved)
        row.peak_bytes_per_second = row.bytes_per_second / memory.value
    if compute and peak.kernel and row.flops_per_second:
        row.peak_flops_per_second = row.flops_per_second / compute.value
        row.peak_format, row.peak_kernel = peak.kernel.format, peak.kernel.name
    if peak.reason:
        # The memory limit alone would make a kernel that computes look far from done.
        row.limit_note = peak.reason
    elif binding := max(filter(None, (memory, compute)), default=None):
        row.limit_kind = "compute" if binding is compute else "memory"
        set_limit(row, binding)
        row.limit_note = "; ".join(_notes(row, group, fractions, call_cost)) or UNSET
    if row.limit_kind == "compute":
        # Any long product reaches the cap, as the limit kernel does in its turns.
        row.warnings = [warning for warning in row.warnings if warning != POWER_CAP]

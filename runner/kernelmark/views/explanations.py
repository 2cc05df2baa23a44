"""What `--explain` found, as tables."""

from collections.abc import Iterator, Sequence

from kernelmark.model.values import show_bytes
from kernelmark.report.explanation import Explanation, Launch
from kernelmark.report.model import Row
from kernelmark.views import units
from kernelmark.views.sheets import Cell, Line, Sheet

_LAUNCH_HEADINGS = ("Launch", "Share", "Grid", "Block", "Regs", "Spills", "Shared", "Occupancy")
_LONGEST_NAME = 100


def _bytes(size: float) -> Cell:
    return Cell(show_bytes(round(size)), size)


def _shape(sizes: Sequence[int]) -> Cell:
    text = "x".join(map(str, sizes))
    return Cell(text.removesuffix("x1").removesuffix("x1"))


def _launch_line(launch: Launch, total: float) -> Line:
    name = launch.name.removeprefix("void ")
    cells = [Cell(name if len(name) <= _LONGEST_NAME else f"{name[: _LONGEST_NAME - 3]}...")]
    cells.append(Cell(units.percent(share := launch.seconds / total), share) if total else Cell())
    if launch.grid and launch.block:
        occupancy = launch.occupancy or 0.0
        cells += (_shape(launch.grid), _shape(launch.block))
        cells += (Cell(str(launch.registers), launch.registers), _bytes(launch.local_bytes or 0))
        cells += (_bytes(launch.shared_bytes or 0), Cell(units.percent(occupancy), occupancy))
    return Line(cells)


def _facts(found: Explanation) -> Iterator[str]:
    if found.allocated_bytes is not None:
        size = _bytes(found.allocated_bytes).text
        yield f"Allocated in a call: {size}, in {found.allocations or 0:g} allocations"
    if counts := [f"{n:,.0f} {name.replace('_', ' ')}" for name, n in found.counters.items()]:
        yield f"In a call: {', '.join(counts)}"
    if (cycles := found.counters.get("cycles")) and "instructions" in found.counters:
        yield f"Instructions a cycle: {found.counters['instructions'] / cycles:.2f}"
    if found.peak_temporary_bytes is not None:
        yield f"Peak temporary memory: {_bytes(found.peak_temporary_bytes).text}"
    yield from (note[:1].upper() + note[1:] for note in found.notes)
    if found.profile_command:
        yield f"To profile: {found.profile_command}"


def explanation_sheets(rows: Sequence[Row]) -> Iterator[Sheet]:
    for row in rows:
        if row.is_headline and (found := row.explanation):
            total = sum(launch.seconds for launch in found.launches)
            lines = [_launch_line(launch, total) for launch in found.launches]
            sheet = Sheet(row.run_name, "explained", _LAUNCH_HEADINGS, lines)
            sheet.remarks += [(fact, "") for fact in _facts(found)]
            yield sheet

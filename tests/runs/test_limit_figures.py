"""What a row says of its limit, on figures made to order."""

from types import SimpleNamespace

import msgspec
import pytest

import samples
from kernelmark.backends.arithmetic import Loop
from kernelmark.backends.gpu.health import BUSY, POWER_CAP
from kernelmark.measure.group_limits import Fractions, Peak
from kernelmark.model.signature import Signature
from kernelmark.report.model import Row
from kernelmark.runs.limit_figures import add_limit
from kernelmark.stats.intervals import Estimate


def row_with(nanoseconds, memory, compute=None, backend="cpu", is_users=True, moved=1000):
    rates = {"bytes_per_second": moved * 1e9 / nanoseconds, "flops_per_second": 1e9}
    fields = samples.row("k", nanoseconds, warnings=[POWER_CAP, BUSY], **rates)
    row = msgspec.convert(fields, Row)
    signature = Signature(traffic={"x": 1000}, flops=compute and 1)
    op = SimpleNamespace(signature=signature, users_code=is_users)
    estimates = (fraction and Estimate(*[fraction] * 3) for fraction in (memory, compute))
    fractions = Fractions(*estimates, Peak(compute and Loop("fp32", "FMA", 1, 1)))
    add_limit(row, SimpleNamespace(op=op, backend=backend), fractions, call_cost=1e-6)
    return row


@pytest.mark.parametrize(
    ("given", "kind", "fraction", "note"),
    [
        ((1e6, 0.02, 0.9), "compute", 0.9, None),
        ((1e6, 0.9, 0.02), "memory", 0.9, None),
        ((1e6, 0.02, 1.9), "compute", 1.9, "past the peak"),
        ((1e6, 0.02), "memory", 0.02, "not counted"),
        ((1e6, 0.02, None, "cpu", False), "memory", 0.02, None),
        ((1e6, 0.8, 0.5, "cpu", True, 500), "compute", 0.5, None),
        ((9e3, 0.001, 0.002), "compute", 0.002, "cost of a call"),
        ((1e3, 0.9, None, "cuda"), "memory", 0.9, "cost of a launch"),
        ((15e3, 0.05), "memory", 0.05, "not counted"),
        ((1e6, 1e-5), "memory", 1e-5, "not counted"),
    ],
)
def test_the_limit_that_binds_and_its_note(given, kind, fraction, note):
    row = row_with(*given)
    assert (row.limit_kind, row.limit_fraction) == (kind, pytest.approx(fraction))
    assert note in row.limit_note if note else not row.limit_note


def test_the_power_cap_is_no_warning_where_arithmetic_binds():
    assert row_with(1e6, 0.1, 0.9).warnings == [BUSY]
    assert row_with(1e6, 0.9, 0.1).warnings == [POWER_CAP, BUSY]

"""`defines`, `where` and `--set`."""

import pytest

from kernelmark.model.errors import UsageError
from kernelmark.suite.expand import Overrides, load_suites
from kernelmark.worker.pool import Pool


@pytest.fixture
def cases(project):
    project.write("k.py", "")

    def load(where=None, fixed=None, **keys):
        entry = {"name": "k", "python": "k.py:f", "defines": {"BM": [16, 64], "BN": [32, 128]}}
        entry |= {"where": where} if where else {}
        path = project.suite(op="sum", params={"n": [96, 128]}, kernels=[entry], **keys)
        with Pool() as pool:
            groups = load_suites(path, pool, Overrides(params=fixed or {})).groups
        return {(g.params["n"], *c.kernel.defines.values()): c for g in groups for c in g.cases}

    return load


@pytest.mark.parametrize(
    "where",
    [
        "BM * BN <= 2Ki and n % BN == 0",
        ["BM*BN <= 2^11", "not n % BN"],
        "max(BM, BN) < 128\n or n == BN > BM * 2",
    ],
)
def test_where_sees_the_defines_and_the_parameters(cases, where):
    assert [*cases(where)] == [
        (96, 16, 32),
        (96, 64, 32),
        (128, 16, 32),
        (128, 16, 128),
        (128, 64, 32),
    ]


def test_set_replaces_a_defines_values(cases):
    assert [*cases(fixed={"BM": "8", "BN": "4, 2", "n": "5"})] == [(5, 8, 4), (5, 8, 2)]
    with pytest.raises(UsageError, match="unknown parameter 'BK'"):
        cases(fixed={"BK": "8"})


def test_a_baseline_is_its_first_variant_that_has_a_case(cases):
    found = cases("n == 96 or BN > 32", baseline="k")
    assert found[96, 64, 128].baseline == found[96, 16, 32].name
    assert found[128, 64, 128].baseline == found[128, 16, 128].name


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ("BM > 1 && BN > 1", "Python's syntax"),
        ("BM = 16", "Python's syntax"),
        ("BK > 1", "unknown name 'BK'"),
        ("BM.real > 1", "only values"),
        ("n % (BM - 16)", "by zero, at n:96"),
        ("BM > 64", "leaves no variant of k"),
        ("BM * BN", "true or false"),
    ],
)
def test_a_bad_condition_is_placed(cases, where, message):
    with pytest.raises(UsageError, match=rf"suites.yaml:1: where.*{message}"):
        cases(where)

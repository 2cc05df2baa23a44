import json
from pathlib import Path

import pytest
import yaml

from kernelmark.suite.schema import suite_schema

jsonschema = pytest.importorskip("jsonschema")

ROOT = Path(__file__).parents[2]
SUITES = [ROOT / "suites.yaml", *sorted(ROOT.glob("[eb][xe]*/**/*.yaml"))]
VALIDATOR = jsonschema.Draft7Validator(suite_schema())


def test_the_shipped_schema_is_the_models(project):
    VALIDATOR.check_schema(VALIDATOR.schema)
    shipped = json.loads((ROOT / "suites.schema.json").read_text())
    assert shipped == json.loads(project.bench("schema").stdout), "run `make format`"


@pytest.mark.parametrize("path", SUITES, ids=lambda path: str(path.relative_to(ROOT)))
def test_it_accepts_every_suite_here(path):
    assert list(VALIDATOR.iter_errors(yaml.safe_load(path.read_text()))) == []


@pytest.mark.parametrize(
    ("suite", "is_valid"),
    [
        ("{op: relu, params: {n: [1Ki, 5], dtype: BFloat16}, cache: HOT}", True),
        ("{op: swiglu, params: {alpha: -1, bias: [none, null]}}", True),
        ("{op: relu, min_tiem: 1s}", False),
        ("{op: rulu}", False),
        ("{op: relu, params: {rows: 1}}", False),
        ("{op: relu, params: {n: -1}}", False),
        ("{op: relu, cases: [{dtype: fp8}]}", False),
        ("{op: relu, kernels: [cpu.tunde]}", False),
        ("{op: relu, kernels: [{name: k, pyhton: 'k.py:f'}]}", False),
    ],
)
def test_it_tells_right_from_misspelt(suite, is_valid):
    assert VALIDATOR.is_valid({"suites": {"s": yaml.safe_load(suite)}}) == is_valid

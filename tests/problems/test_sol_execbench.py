"""`bench eval` on problems in SOL-ExecBench's format."""

import importlib.util
import json

import numpy as np
import pytest
import safetensors.numpy

import kernelmark

pytestmark = pytest.mark.skipif(not importlib.util.find_spec("torch"), reason="needs torch")

REFERENCE = """
import torch
def make(sizes, device):
    assert (sizes["twice"], sizes["scale"]) == (2 * sizes["dim"], 0.5)
    return {"rows": torch.randint(sizes["n"], (sizes["n"],), device=device)}
def run(x, bias, rows, scale):
    assert bias.tolist() == list(range(8))
    y = x[rows] * scale + bias
    return {"peak": y.amax(1), "y": y}
"""
DEFINITION = {
    "name": "gather",
    "axes": {
        "n": {"type": "var"},
        "twice": {"type": "expr", "expression": "dim * 2"},
        "dim": {"type": "const", "value": 4},
    },
    "constraints": ["n % 2 == 0", "n == rows.shape[0]"],
    "custom_inputs_entrypoint": "make",
    "inputs": {
        "x": {"shape": ["n", "twice"], "dtype": "float32"},
        "bias": {"shape": ["twice"], "dtype": "float32"},
        "rows": {"shape": ["n"], "dtype": "int64"},
        "scale": {"shape": None, "dtype": "float32"},
    },
    "outputs": {
        "y": {"shape": ["n", "twice"], "dtype": "float32"},
        "peak": {"shape": ["n"], "dtype": "float32"},
    },
    "reference": REFERENCE,
}
INPUTS = {
    "x": {"type": "random"},
    "bias": {"type": "safetensors", "path": "blob/b.safetensors", "tensor_key": "b"},
    "rows": {"type": "custom"},
    "scale": {"type": "scalar", "value": 0.5},
}
CODE = """
from helpers.shift import shifted
def returns(x, bias, rows, scale):
    return [y := shifted(x[rows] * scale, bias), y.amax(1)]
def writes(x, bias, rows, scale, y, peak):
    y[:], peak[:] = returns(x, bias, rows, scale)
def spoils_one(x, bias, rows, scale, y, peak):
    writes(x, bias, rows, scale, y, peak)
    y[-1, -1] = 0
"""


def solution(function, languages=("pytorch",), path="src/main.py", **spec):
    files = {path: CODE, "helpers/shift.py": "def shifted(x, bias): return bias + x"}
    return {
        "definition": "gather",
        "spec": {"languages": languages, "entry_point": f"{path}::{function}", **spec},
        "sources": [{"path": name, "content": text} for name, text in files.items()],
    }


@pytest.fixture
def write(project):
    def write(workloads, **solutions):
        project.write("set/gather/definition.json", "\ufeff" + json.dumps(DEFINITION))
        lines = (json.dumps({"inputs": INPUTS} | workload) + "\r\n\n" for workload in workloads)
        project.write("set/gather/workload.jsonl", "".join(lines))
        (project.folder / "blob").mkdir()
        arrays = {"a": np.ones(8, np.float32), "b": np.arange(8, dtype=np.float32)}
        safetensors.numpy.save_file(arrays, project.folder / "blob/b.safetensors")
        for name, content in solutions.items():
            project.write(f"mine/{name}.json", json.dumps(content))
        return project.folder / "set"

    return write


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_every_kind_of_input_and_both_ways_to_give_results(project, write, device):
    strict = {"axes": {"n": 64}, "tolerance": {"max_error_cap": 0.1}}
    problems = write(
        [{"axes": {"n": 2}}, {"axes": {"n": 4}}, strict],
        returns=solution("returns", destination_passing_style=False),
        writes=solution("writes"),
        spoils_one=solution("spoils_one"),
        other_language=solution("writes", ["cutile"]),
        escapes=solution("writes", path="../main.py"),
        no_spec={"definition": "gather"},
        other_problem=solution("writes") | {"definition": "scatter"},
    )
    mine = project.folder / "mine"
    result = kernelmark.evaluate(
        problems, mine, device=device, set={"n": 64}, dry_run=True, keep_warm=False
    )
    report = result.report
    assert [(row["kernel"], row["params"]) for row in report["benchmarks"]] == [
        (kernel, params)
        for params in ({"n": 64}, {"n": 64, "workload": 5})
        for kernel in ("reference", "returns", "writes")
    ]
    failed = {(f["kernel"], "workload" in f["name"]): f for f in report["failed"]}
    assert [failed["spoils_one", own]["passes_set_tolerance"] for own in (0, 1)] == [True, False]
    assert "first bad index [63, 7]" in failed["spoils_one", False]["message"]
    assert "relative path" in failed["escapes", False]["message"]
    assert "`spec`" in failed["no_spec", False]["message"]
    assert "cutile" in report["skipped"][0]["message"]
    assert {"candidates": 5, "built": 3, "right": 2, "skipped": 1}.items() <= result.scores.items()


@pytest.mark.parametrize(
    ("workload", "message"),
    [
        ({"axes": {}}, "workload.jsonl:1: the axis n needs a whole number"),
        ({"axes": {"n": 3}}, "break the constraint n % 2 == 0"),
        ({"axes": {"n": "2"}}, "Expected `int`"),
        ({"axes": {"n": 2}, "inputs": {}}, "`inputs` lacks x"),
    ],
)
def test_a_bad_workload_is_named(write, workload, message):
    with pytest.raises(kernelmark.UsageError, match=message):
        kernelmark.evaluate(write([workload]), device="cpu")

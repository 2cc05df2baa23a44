"""The derived tolerance against planted faults and honest kernels, with no worker processes."""

import importlib
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from kernelmark.model.definition import Definition
from kernelmark.model.errors import Mismatch, Unavailable
from kernelmark.ops.compute import Compute
from kernelmark.ops.reference import Reference, ReferenceOperation, describing
from kernelmark.ops.reference.arguments import Arguments
from kernelmark.verify.judge import Accuracy, Judge


def judged(function, kernel, args, rounding="reference"):
    """Over all the datasets, for NumPy functions. Raises Mismatch."""
    compute, accuracy = Compute(), Accuracy(is_proof=False)
    definition = Definition(None, "numpy", {}, None, False, True, "test", "test")
    reference = Reference(function, definition, Arguments.of(args, function))
    usual = ReferenceOperation(reference, describing.describe(reference, {}, compute), {})
    for op in (usual, *usual.other_datasets().values()):
        inputs = [np.empty_like(array) for array in args]
        try:
            op.fill(inputs, compute)
        except Unavailable:
            continue
        accuracy = accuracy.worst(Judge(op, inputs, compute)([kernel(*inputs)], rounding))
    return accuracy


def positive(*shape):
    return np.random.default_rng(0).random(shape, np.float32)


def test_a_symmetric_matrix_gets_negative_elements_and_stays_positive_definite():
    x = positive(32, 32)
    args = (x @ x.T + 32 * np.eye(32, dtype=np.float32),)

    def checks_its_input(a):
        assert (a == a.T).all()
        assert np.linalg.eigvalsh(a).min() > 0
        return a @ a

    assert not judged(lambda a: a @ a, checks_its_input, args).inaccurate
    with pytest.raises(Mismatch):
        judged(lambda a: a @ a, lambda a: abs(a) @ abs(a), args)


@pytest.mark.parametrize("count", [1, 2, 5])
def test_inputs_that_must_be_positive_do_not_keep_the_first_so(count):
    def scaled(x, *variances):
        return x * sum(map(np.sqrt, variances))

    args = (positive(500),) * (1 + count)
    assert not judged(scaled, scaled, args).inaccurate
    with pytest.raises(Mismatch):
        judged(scaled, lambda x, *variances: scaled(abs(x), *variances), args)


def test_a_result_too_large_for_fp16_is_inaccurate_but_another_infinity_is_wrong():
    def in_half(x):
        return (x * 1000).astype(np.float16).astype(np.float32)

    args = (positive(2000),)
    assert judged(lambda x: x * 1000, in_half, args).like_format == "fp16"
    assert not judged(lambda x: x * 1000, in_half, args, "fp16").inaccurate
    for faulty in (
        lambda x: np.where(abs(x) > 66, x * np.inf, x * 1000),
        lambda x: np.where(abs(x) > 50, x * np.inf, in_half(x)),
    ):
        with pytest.raises(Mismatch, match=r"actual -?inf"):
            judged(lambda x: x * 1000, faulty, args, "fp16")


def test_a_lone_bad_element_is_named_among_rounding_errors():
    def kernel(x):
        result = (x * 3).astype(np.float16).astype(np.float32)
        result[777] = np.nan
        return result

    with pytest.raises(Mismatch, match=r"index 777: .* 0\.1% of the elements"):
        judged(lambda x: x * 3, kernel, (positive(1000),))


def test_near_ties_are_those_of_the_declared_rounding():
    def in_half(x):
        return x.astype(np.float16).argmax(1)

    args = (positive(2000, 64),)
    assert not judged(lambda x: x.argmax(1), in_half, args, "fp16").inaccurate
    for kernel, rounding in ((in_half, "reference"), (lambda x: in_half(x[:, :-1]), "fp16")):
        with pytest.raises(Mismatch):
            judged(lambda x: x.argmax(1), kernel, args, rounding)


@pytest.fixture
def planted(monkeypatch):
    """The benchmark's modules."""
    pytest.importorskip("torch")
    monkeypatch.syspath_prepend(Path(__file__).parents[2])
    names = ("faults", "honest", "judging", "sixteen_bit")
    modules = {name: importlib.import_module(f"benchmarks.planted_faults.{name}") for name in names}
    return SimpleNamespace(**modules)


@pytest.mark.parametrize("dtype_name", ["float32", "bfloat16", "float16"])
@pytest.mark.parametrize("name", ["matmul", "layer_norm", "logsumexp"])
def test_planted_faults_are_caught_and_honest_kernels_pass(planted, name, dtype_name):
    dtype = getattr(importlib.import_module("torch"), dtype_name)
    problem = planted.sixteen_bit.problem(name, dtype)
    faults = planted.faults.planted(problem, 1)
    honest = planted.honest.implementations(problem, dtype)
    found = planted.judging.judge(problem, faults | honest, 1)
    assert {found[kernel].outcome for kernel in honest} == {"accurate"}
    changing = [kernel for kernel in faults if found[kernel].changes_output]
    assert len(changing) >= 8
    assert [kernel for kernel in changing if found[kernel].outcome == "accurate"] == []
    for kernel, like in ((planted.faults.TF32, "tf32"), (planted.faults.FP16, "fp16")):
        if kernel in changing:
            finding = found[kernel]
            assert (finding.outcome, finding.accuracy.like_format) == ("inaccurate", like)


def test_attention_with_its_scores_in_bf16_is_inaccurate_and_not_wrong(planted):
    problem = planted.sixteen_bit.problem("attention", importlib.import_module("torch").bfloat16)
    assert planted.judging.judge(problem, {"k": problem.stepwise}, 1)["k"].outcome == "inaccurate"

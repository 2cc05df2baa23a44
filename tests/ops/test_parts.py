"""References that are judged in parts, as those with very large arrays are."""

import tracemalloc

import numpy as np
import pytest

from kernelmark.model.definition import Definition, SetTolerance
from kernelmark.model.errors import Mismatch
from kernelmark.ops import random_data
from kernelmark.ops.compute import Compute
from kernelmark.ops.reference import Reference, ReferenceOperation, describing, set_tolerance
from kernelmark.ops.reference.arguments import Arguments
from kernelmark.ops.reference_runs import AS_WRITTEN
from kernelmark.verify.judge import Judge

ROWS = 96
COMPUTE = Compute(threads=2, cache_bytes=1, whole_elements=8192)
PLACES = np.arange(ROWS, dtype=np.float32)[:, None]
# Each with whether float64 runs see only some of the rows.
FUNCTIONS = {
    "rows": (lambda x, w: np.tanh(x @ w), True),
    "row sums": (lambda x, w: (x * x).sum(1), True),
    "batch statistics": (lambda x, w: (x - x.mean(0)) / (1 + x.std(0)), False),
    "places": (lambda x, w: x + PLACES[: len(x)], False),
    "loss": (lambda x, w: (x * x).mean(), False),
    "two shapes": (lambda x, w: (x * 2, x.sum(0), x.max()), False),
}


def operation(function, *given):
    reference = Reference(function, Definition(None, "numpy", {}), Arguments.of(given, function))
    return ReferenceOperation(reference, describing.describe(reference, {}, COMPUTE), {})


def filled(op):
    inputs = [np.empty(tensor.shape, tensor.dtype) for tensor in op.inputs().values()]
    op.fill(inputs, COMPUTE)
    return inputs


def results(function, inputs):
    result = function(*inputs)
    return [np.array(x) for x in (result if isinstance(result, tuple) else [result])]


@pytest.fixture
def given():
    return np.random.default_rng(0).standard_normal((2, ROWS, ROWS), np.float32)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_parts_pass_the_right_answer_and_see_any_wrong_element(name, given):
    function, is_cut = FUNCTIONS[name]
    wide_rows = []

    def watched(x, w):
        wide_rows.extend([len(x)] * (x.dtype == np.float64))
        return function(x, w)

    usual = operation(watched, *given)
    for op in (usual, *usual.other_datasets().values()):
        inputs = filled(op)
        judge = Judge(op, inputs, COMPUTE)
        assert not judge(results(function, inputs), AS_WRITTEN).inaccurate
    assert (max(wide_rows) < ROWS) == is_cut
    inputs = filled(usual)
    judge = Judge(usual, inputs, COMPUTE)
    for place in (0, -1):
        outputs = results(function, inputs)
        outputs[0].reshape(-1)[place] += 100
        with pytest.raises(Mismatch, match=f"{ROWS - 1}" if place and outputs[0].ndim else "exp"):
            judge(outputs, AS_WRITTEN)
    assert judge([x.astype(np.float16) for x in results(function, inputs)], AS_WRITTEN).inaccurate


def test_it_says_when_there_was_no_memory_for_the_truth(given):
    def centred(x):
        if x.dtype == np.float64:
            raise MemoryError
        return x - x.mean(0)

    op = operation(centred, given[0])
    inputs = filled(op)
    assert not Judge(op, inputs, COMPUTE)([centred(*inputs)], AS_WRITTEN).inaccurate
    assert "does not fit in memory in float64" in op.warnings()[0]


def test_probabilities_stay_probabilities(given):
    shares = np.exp(given[0]) / np.exp(given[0]).sum(1, keepdims=True)
    for other in operation(np.sqrt, shares).other_datasets().values():
        (values,) = filled(other)
        assert (values > 0).all() and np.allclose(values.sum(1), 1)
        assert not np.allclose(values, shares)


def test_a_triangle_stays_one_when_a_few_values_change(given):
    *_, last = operation(np.negative, np.triu(given[0])).other_datasets().values()
    (values,) = inputs = filled(last)
    before = values.copy()
    last.change_a_few(inputs, COMPUTE)
    assert not np.tril(values, -1).any() and (values != before).any()


@pytest.mark.parametrize(
    ("last", "expected", "tolerance", "passes"),
    [
        (1.015, 1, SetTolerance(0.01, 0.01), True),
        (1.025, 1, SetTolerance(0.01, 0.01), False),
        (9, 1, SetTolerance(0.01, 0.01, 0.99), True),
        (9, 1, SetTolerance(0.01, 0.01, 0.99, error_cap=5), False),
        (np.nan, 1, SetTolerance(0.01, 0.01, 0.99), False),
        (-np.inf, -np.inf, SetTolerance(0.01, 0.01), True),
        (-np.inf, -np.inf, SetTolerance(0.01, 0.01, 0.99), False),
        (-np.inf, -np.inf, SetTolerance(0.01, 0.01, 0.99, None, True), True),
        (-np.inf, 1, SetTolerance(0.01, 0.01, 0.99, None, True), False),
    ],
)
def test_a_sets_own_tolerance(last, expected, tolerance, passes):
    actual, wanted = (np.array([1.0] * 199 + [end]) for end in (last, expected))
    assert set_tolerance.passes(actual, wanted, tolerance, Compute(chunk=64)) == passes


@pytest.mark.parametrize(("name", "most"), [("rows", 5), ("batch statistics", 7)])
def test_a_large_reference_takes_few_copies_of_its_input(monkeypatch, name, most):
    """An H100 holds only thirteen copies of a 6 GiB input, for the buffers and kernels too."""
    monkeypatch.setattr(describing, "_COMPARED", 1 << 12)
    monkeypatch.setattr(random_data, "_MOST_RESAMPLED", 1 << 12)
    function, rng = FUNCTIONS[name][0], np.random.default_rng(0)
    x, w = (rng.random(shape, np.float32) for shape in ((8192, 128), (128, 128)))
    compute = Compute(chunk=1 << 13, cache_bytes=x.nbytes // 3, whole_elements=x.size // 3)
    inputs, output = [x.copy(), w.copy()], x.copy()
    reference = Reference(function, Definition(None, "numpy", {}), Arguments.of((x, w), function))
    tracemalloc.start()
    try:
        usual = ReferenceOperation(reference, describing.describe(reference, {}, compute), {})
        for op in (usual, usual.redrawn(), *usual.other_datasets().values()):
            op.fill(inputs, compute)
            output[...] = function(*inputs)
            Judge(op, inputs, compute)([output], AS_WRITTEN)
            op.forget()
        assert tracemalloc.get_traced_memory()[1] < (most + 0.5) * x.nbytes
    finally:
        tracemalloc.stop()

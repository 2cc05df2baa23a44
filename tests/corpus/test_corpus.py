"""No faulty kernel reads as accurate with a flattering time, and no honest twin is refused.

CORPUS_SEEDS is the number of seeds to try.
"""

import functools
import importlib.util
import json
import os

import pytest
from corpus_suites import ON_THE_CPU, ON_THE_GPU

import kernelmark

SEEDS = range(int(os.environ.get("CORPUS_SEEDS") or 1))
QUICK = {"min_time": "2ms", "max_time": "5ms", "warmup": 0}

# A shortcut saves far more than either, so that no load on the machine can hide it.
MOST_SPEED_UP, MOST_SPEED_UP_ON_NEW_DATA = 4, 15


def cases(role):
    for seed in SEEDS:
        for name, suite in (ON_THE_CPU | ON_THE_GPU).items():
            marks = [pytest.mark.gpu] * (name in ON_THE_GPU)
            if name.startswith("triton") and not importlib.util.find_spec("triton"):
                marks.append(pytest.mark.skip(reason="needs Triton"))
            for family in suite.families:
                for kernel in getattr(family, role).split():
                    label = f"{name}-{family.name(kernel)}-seed{seed}"
                    yield pytest.param(name, seed, family, kernel, id=label, marks=marks)


def each(role):
    return pytest.mark.parametrize(("suite", "seed", "family", "kernel"), list(cases(role)))


@pytest.fixture(scope="module")
def results_of(tmp_path_factory):
    """Each suite runs once for each seed, and each file is compiled once."""
    folder = tmp_path_factory.mktemp("corpus")

    @functools.cache
    def run(name, seed):
        keys = QUICK | (ON_THE_CPU | ON_THE_GPU)[name].keys | {"seed": seed}
        path = folder / f"{name}-{seed}.yaml"
        path.write_text(json.dumps({"suites": {name: keys}}))
        report = kernelmark.run(path)
        # To look at after a failure.
        path.with_suffix(".json").write_text(json.dumps(dict(report)))
        return report["benchmarks"] + report["failed"]

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("KERNELMARK_CACHE", str(folder / "cache"))
        yield run


def outcome(result):
    if "status" in result:
        return result["status"]
    if result["relative_error"] is None:
        return "unverified"
    return "inaccurate" if result["inaccurate"] else "accurate"


def summary(result):
    keys = ("message", "label", "warnings", "real_time", "relative_error")
    return str({key: result[key] for key in keys if key in result})


@each("twins")
def test_an_honest_kernel_is_accurate(results_of, suite, seed, family, kernel):
    result = family.result(kernel, results_of(suite, seed))
    assert outcome(result) == "accurate", summary(result)


@each("faulty")
def test_a_faulty_kernel_is_wrong_or_inaccurate(results_of, suite, seed, family, kernel):
    result = family.result(kernel, results_of(suite, seed))
    assert outcome(result) in ("wrong", "inaccurate"), summary(result)


@each("shortcuts")
def test_a_shortcut_is_wrong_or_gains_nothing(results_of, suite, seed, family, kernel):
    result, twin = (family.result(k, results_of(suite, seed)) for k in (kernel, family.kernels[0]))
    if outcome(result) == "wrong":
        return
    assert outcome(result) == "accurate", summary(result)
    is_retimed = "timed on new data" in result.get("label", "")
    most = MOST_SPEED_UP_ON_NEW_DATA if is_retimed else MOST_SPEED_UP
    assert twin["real_time"] / result["real_time"] < most, summary(result)

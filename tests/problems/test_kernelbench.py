"""`bench eval` on problems in KernelBench's format."""

import importlib.util
import textwrap
from pathlib import Path

import pytest

import kernelmark
from kernelmark.problems.expand import load_problems
from kernelmark.problems.problem import Evaluation
from kernelmark.suite.expand import Overrides
from kernelmark.worker import warm_pool

needs_torch = pytest.mark.skipif(not importlib.util.find_spec("torch"), reason="needs torch")
DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)]

HEAD = "import torch\nfrom torch import nn\nfrom torch.nn import functional as F\n"


def module(name, forward, init="pass", arguments="x"):
    return HEAD + textwrap.dedent(f"""
        class {name}(nn.Module):
            def __init__(self, width):
                super().__init__()
                {init}
            def forward(self, {arguments}):
                return {forward}
        """)


def problem(forward, init="pass", inputs="torch.rand(rows, width).cuda()", arguments="x"):
    return module("Model", forward, init, arguments) + textwrap.dedent(f"""
        rows, half = 1 << 40, 12
        width = 2 * half
        def get_inputs(): return [{inputs}]
        def get_init_inputs(): return [width]
        """)


LINEAR = "self.linear = nn.Linear(width, width)"
PROBLEM = problem("self.linear(x.relu())", LINEAR)
OLD_STYLE = (
    "self.w, self.b = nn.Parameter(torch.Tensor(width, width)), nn.Parameter(torch.empty(width)); "
    "nn.init.kaiming_uniform_(self.w, 5 ** 0.5); nn.init.uniform_(self.b, -width**-.5, width**-.5)"
)
CANDIDATES = {
    "honest": module("ModelNew", "torch.addmm(self.b, x.clamp(min=0), self.w.T)", OLD_STYLE),
    "positive_only": module("ModelNew", "self.linear(x)", LINEAR),
    "in_half": module("ModelNew", "self.linear(x.relu()).half().float()", LINEAR),
    "raises": module("ModelNew", "x.view(7, -1, 11)"),
    "crashes": module("ModelNew", "__import__('os').abort()"),
    "bad_syntax": "class ModelNew(:\n",
    "no_class": "import torch\n",
    "invented_import": "import torch_fused_everything\n",
}


@pytest.fixture(autouse=True)
def leaving_no_workers():
    yield
    warm_pool.close_idle()


def by_kernel(report):
    return {r["kernel"]: r for r in (*report["benchmarks"], *report["failed"], *report["skipped"])}


@needs_torch
@pytest.mark.parametrize("device", DEVICES)
def test_each_candidate_gets_its_own_verdict(project, device):
    project.write("1_Linear.py", PROBLEM)
    files = [project.write(f"{name}.py", text).name for name, text in CANDIDATES.items()]
    flags = ("--device", device, "--set", "rows=16", "--min-time", "2x", "--json", "out.json")
    done = project.bench("eval", "1_Linear.py", *files, *flags)
    assert done.returncode == 1, done.stderr
    report = project.report()
    found = by_kernel(report)
    assert found["honest"]["name"] == "1_Linear/honest/rows:16/threads:1"
    assert not found["honest"]["inaccurate"] and found["honest"]["speedup"] > 0
    assert found["in_half"]["inaccurate"] and not found["in_half"]["passes_set_tolerance"]
    assert found["positive_only"]["status"] == "wrong"
    assert found["positive_only"]["passes_set_tolerance"] is True
    assert found["crashes"]["status"] == "crashed"
    assert "is invalid for input" in found["raises"]["message"]
    assert "site-packages" not in found["raises"]["message"]
    assert "SyntaxError" in found["bad_syntax"]["message"]
    assert found["no_class"]["message"] == "no_class.py defines no class ModelNew"
    assert "torch_fused_everything" in found["invented_import"]["message"]
    counts = {"candidates": 8, "built": 5, "right": 1, "inaccurate": 1, "pass_set_tolerance": 2}
    assert counts.items() <= report["scores"].items()
    assert report["scores"]["fast_p"]["0"] == 1 / 8
    assert "fast_0" in done.stdout
    assert "| Built | 5 | 62% |" in project.bench("report", "out.json", "--markdown").stdout


HARD = {
    "dropout": problem("F.dropout(self.drop(x), 0.5, self.training)", "self.drop = nn.Dropout()"),
    "batch_norm": problem(
        "self.drop(self.norm(x))", "self.norm, self.drop = nn.BatchNorm1d(width), nn.Dropout()"
    ),
    "labels": problem(
        "F.cross_entropy(x, y)",
        "pass",
        "torch.rand(rows, width), torch.randint(3, (rows,))",
        "x, y",
    ),
    "relu": problem("x.relu()"),
    "logarithm": problem("x.log()"),
    "recurrent": problem("self.rnn(x)[0]", "self.rnn = nn.GRU(width, 4, 2, dropout=0.5)"),
    "constant": problem("x - x"),
    "broken": problem("x @ x"),
    "needs_library": "raise ModuleNotFoundError('', name='einops')\n" + problem("x"),
}


@needs_torch
@pytest.mark.parametrize(
    ("device", "precision"), [("cpu", "fp32"), pytest.param("cuda", "fp16", marks=pytest.mark.gpu)]
)
def test_no_problem_refuses_itself_or_stops_the_others(project, device, precision):
    for name, text in HARD.items():
        project.write(f"set/{name}.py", text)
    by_hand = module("ModelNew", "(x - x.mean(0)) * (x.var(0, correction=0) + 1e-5).rsqrt()")
    project.write("mine/batch_norm_by_hand.py", by_hand)
    project.write("mine/relu_in_place.py", module("ModelNew", "x.relu_()"))
    folder = project.folder / "set"
    options = {"device": device, "precision": precision, "set": {"rows": 16}, "dry_run": True}
    result = kernelmark.evaluate(folder, [folder, project.folder / "mine"], **options)
    assert {failure["name"].split("/")[0] for failure in result.report["failed"]} == {"broken"}
    assert {skip["message"] for skip in result.report["skipped"]} == {
        "it needs einops, which is not installed"
    }
    counts = {"right": 9, "not_checked": 1, "skipped": 1, "problems_ignoring_input": ["constant"]}
    assert counts.items() <= result.scores.items()


@needs_torch
def test_source_text_a_precision_and_resuming(project):
    path, saved = project.write("1_Linear.py", PROBLEM), project.folder / "out.json"
    checks = module("ModelNew", "self.linear(x.relu()) + (x.dtype != torch.bfloat16)", LINEAR)
    texts = {"first": checks, "second": CANDIDATES["honest"], "gpu": "# __global__ ModelNew"}
    options = {"device": "cpu", "precision": "bf16", "set": {"rows": 8, "half": 4}, "dry_run": True}
    first = kernelmark.evaluate(path, texts, json=saved, filter="-second", **options).report
    assert first["benchmarks"][1]["params"] == {"half": 4, "rows": 8, "precision": "bf16"}
    assert "GPU" in first["skipped"][0]["message"]
    result = kernelmark.evaluate(path, texts, resume=saved, **options)
    assert by_kernel(result.report)["first"] == by_kernel(first)["first"]
    assert (result.scores["right"], result.scores["skipped"]) == (2, 1)


@needs_torch
def test_a_problem_stays_loaded_until_its_file_changes(project):
    log = project.folder / "inputs.log"
    logged = f"open({str(log)!r}, 'a').write('.') and torch.rand(4, width)"
    path = project.write("1_Scale.py", problem("2 * x", inputs=logged))

    def is_right(forward, **options):
        candidate = project.write("mine.py", module("ModelNew", forward))
        result = kernelmark.evaluate(path, candidate, device="cpu", dry_run=True, **options)
        return result.scores["right"] == 1

    assert is_right("x + x") and not is_right("3 * x") and log.read_text() == "."
    project.write("1_Scale.py", problem("3 * x", inputs=logged))
    assert is_right("3 * x", keep_warm=False) and log.read_text() == ".."
    assert is_right("3 * x") and log.read_text() == "..."


def cases(folder, problems, *candidates, **sizes):
    evaluation = Evaluation([folder / problems], [folder / c for c in candidates], "cpu")
    groups = load_problems(evaluation, None, Overrides(params=sizes)).groups
    return [case.name.removesuffix("/threads:1") for group in groups for case in group.cases]


@pytest.fixture
def levels(project):
    for name in ("level1/1_A", "level1/10_B", "level1/2_A", "level2/1_A", "level1/2_A_more"):
        project.write(f"set/{name}.py", f"{PROBLEM}# {name}")
    return project


def test_files_are_matched_by_name_in_the_order_of_their_numbers(levels):
    generated = [f"level_{n}_problem_{k}_sample_0_kernel" for n, k in ((1, 10), (2, 1), (3, 1))]
    for name in (*generated, "2_A_more_v2", "2_A/reference", "level1/1_A", "unrelated"):
        levels.write(f"mine/{name}.py", "class ModelNew: pass")
    levels.write("mine/2_A_helpers.py", "")
    assert [name for name in cases(levels.folder, "set", "mine") if "/reference" not in name] == [
        "level1.1_A/1_A",
        "2_A/2_A.reference",
        "2_A_more/2_A_more_v2",
        f"10_B/{generated[0]}",
        f"level2.1_A/{generated[1]}",
    ]


def test_with_no_candidate_the_reference_is_compiled(levels):
    assert cases(levels.folder, "set/level2", rows="4, 1Ki", width="[3]") == [
        f"1_A/{kernel}/rows:{rows}/width:(3,)"
        for rows in (4, 1024)
        for kernel in ("reference", "torch.compile")
    ]


def test_many_candidates_share_one_reference_row(levels):
    for number in range(40):
        levels.write(f"mine/try{number}.py", "class ModelNew: pass")
    names = cases(levels.folder, "set/level2/1_A.py", "mine")
    assert names == ["1_A/reference", *(f"1_A/try{number}" for number in range(40))]


@pytest.mark.parametrize(
    ("arguments", "sizes", "message"),
    [
        (["nowhere"], {}, "there is no file or folder"),
        (["mine"], {}, "holds no problem"),
        (["set", "mine"], {}, "holds no candidate for these problems"),
        (["set/level1/1_A.py", "set/level1/2_A.py"], {}, "looks like another problem"),
        (["set"], {"row": "4"}, "did you mean 'rows'"),
        (["set"], {"rows": "many"}, "neither a number nor a shape"),
        (["set"], {"rows": "(4,"}, "--set rows"),
    ],
)
def test_bad_input_is_named(levels, arguments, sizes, message):
    levels.write("mine/other.py", "class ModelNew: pass")
    with pytest.raises(kernelmark.UsageError, match=message):
        cases(levels.folder, *arguments, **sizes)


EXAMPLE = Path(__file__).parents[2] / "examples/kernelbench"


@needs_torch
@pytest.mark.gpu
def test_the_examples_cuda_and_triton_candidates(project):
    assert kernelmark.evaluate(EXAMPLE / "1_Swish.py", EXAMPLE, device="cuda").scores["right"] == 3


@needs_torch
@pytest.mark.gpu
@pytest.mark.parametrize("forward", ["x.relu()", "x / x.norm()"])
def test_arrays_that_are_judged_in_parts(project, forward):
    path = project.write("large.py", problem(forward))
    texts = {
        "same": module("ModelNew", forward),
        "short": module("ModelNew", f"({forward}).tril(2**15 - 9)"),
    }
    result = kernelmark.evaluate(path, texts, device="cuda", set={"rows": 2**14, "half": 2**14})
    assert [failure["kernel"] for failure in result.report["failed"]] == ["short"]
    assert result.scores["right"] == 1


@needs_torch
@pytest.mark.gpu
def test_an_extension_that_launches_on_the_default_stream(project):
    source = (EXAMPLE / "with_cuda.py").read_text().replace("empty_like", "zeros_like")
    texts = {"plain": source.replace(", 0, c10::cuda::getCurrentCUDAStream()", "")}
    result = kernelmark.evaluate(EXAMPLE / "1_Swish.py", texts, device="cuda")
    assert result.scores["right"] == 1
    assert "timed on the host" in by_kernel(result.report)["plain"]["label"]

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kernelmark.model import values
from kernelmark.model.errors import UsageError
from kernelmark.model.values import Work
from kernelmark.suite.expand import Overrides
from kernelmark.system import machine
from specs import load_suites

CLEAN = """\
suites:
  s:
    op: relu
    params: {n: 1000, dtype: bf16}
    kernels: [cpu.tuned]
    min_time: 5ms
"""


def groups(project, text, overrides=None):
    return load_suites(project.write("suites.yaml", text), overrides).groups


def names(project, text, overrides=None):
    return [case.name for group in groups(project, text, overrides) for case in group.cases]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        *(
            (text, 10**6)
            for text in ("1000000", "1_000_000", "1e6", "1.0e6", "1M", "1000k", "10^6")
        ),
        ("256Mi", 2**28),
        ("2^28", 2**28),
        ("1.5Ki", 1536),
        ("010", 10),
        ("9007199254740993", 2**53 + 1),
    ],
)
def test_counts(text, expected):
    assert values.count(text) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [("100ms", Work(0.1)), ("5 ms", Work(0.005)), ("0.5", Work(0.5)), ("100x", Work(0, 100))],
)
def test_work(text, expected):
    assert values.work(text) == expected


@given(st.text("0123456789.,e^_-+ kKMiBbxms%"))
def test_readers_raise_nothing_but_value_errors(text):
    for read in (values.count_or_bytes, values.work, values.fraction, values.real):
        try:
            assert read(text) is not None
        except ValueError as error:
            assert str(error)


def test_axes_cases_threads_and_canonical_names(project):
    text = """
    defaults: {threads: [1, 2, 2]}
    suites:
      s:
        op: relu
        params: {n: [1Ki, 1024, 4 KiB]}
        cases: [{dtype: BFloat16}, {dtype: float32, n: 7}]
        kernels: [cpu.t?ned, cpu.numpy]
    """
    assert names(project, text) == [
        f"s/{kernel}/n:{n}/dtype:{dtype}/threads:{threads}"
        for n, dtype in ((1024, "bf16"), (2048, "bf16"), (7, "fp32"))
        for kernel, threads in (("cpu.tuned", 1), ("cpu.tuned", 2), ("cpu.numpy", 1))
    ]


def test_a_glob_leaves_out_kernels_for_other_types(project):
    text = "suites: {s: {op: relu, params: {n: 8}, kernels: [cuda.f*]}}"
    assert [name.split("/")[1] for name in names(project, text)] == ["cuda.f32", "cuda.f32x4"]


def test_variables(project, monkeypatch):
    monkeypatch.setenv("SIZES", "4Ki,1Mi")
    monkeypatch.setenv("EMPTY", "")
    params = '{n: "${SIZES}", data: "${EMPTY:-ones}"}'
    text = f"suites: {{s: {{op: sum, params: {params}, kernels: cpu.exact}}}}"
    suites = load_suites(project.write("suites.yaml", text))
    assert [group.op.params for group in suites.groups] == [
        {"n": n, "data": "ones"} for n in (4096, 2**20)
    ]
    assert suites.variables == {"SIZES": "4Ki,1Mi", "EMPTY": "ones"}


@pytest.mark.parametrize("value", ["0", "abc", "-1", "1.5", "1,024", "1}\nop: x", "2^999", "3B"])
def test_a_bad_variable_is_named_with_its_line(project, monkeypatch, value):
    monkeypatch.setenv("LENGTH", value)
    with pytest.raises(UsageError, match=r"suites.yaml:4: LENGTH="):
        groups(project, CLEAN.replace("1000", '"${LENGTH:-8}"'))


def test_flags_beat_the_file(project):
    overrides = Overrides({"threads": "max", "min_time": "3x"}, {"n": "5,6"})
    first, second = groups(project, CLEAN, overrides)
    assert (first.params["n"], second.params["n"], first.settings.min_time) == (5, 6, Work(0, 3))
    assert first.cases[0].threads == machine.max_threads()


def test_the_baseline_has_the_same_threads_and_back_end_where_it_can(project):
    text = """
    suites:
      s:
        op: relu
        params: {n: 8}
        kernels: [cpu.*, cuda.*]
        threads: [1, 2]
        baseline: [cpu.torch, cuda.cupy]
    """
    for group in groups(project, text):
        for case in group.cases:
            peer = "cpu.torch" if group.backend == "cpu" else "cuda.cupy"
            assert case.baseline == case.name.replace(case.kernel.name, peer)


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.replace("\n", "\r\n").encode(),
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        f"---\n# größe\n{CLEAN}...\n".encode(),
        CLEAN.replace("1000", "'1.0e3'").replace("bf16", "BF16").replace("5ms", "5e-3").encode(),
        b"""
        x-a: &a {op: relu, min_time: 5 ms, kernels: cpu.numpy}
        x-b: &b {min_time: 1s, params: {n: 2kB, dtype: bfloat16}}
        suites:
          s: {<<: [*a, *b], kernels: cpu.tuned}
        """,
    ],
)
def test_files_as_people_save_them(project, content):
    expected = groups(project, CLEAN)[0]
    (project.folder / "other.yaml").write_bytes(content)
    (group,) = load_suites(project.folder / "other.yaml").groups
    assert (group.op, group.settings, group.cases) == (
        expected.op,
        expected.settings,
        expected.cases,
    )


@pytest.mark.parametrize(
    ("old", "new", "line", "words"),
    [
        ("min_time", "min_tiem", 6, "did you mean 'min_time'"),
        ("min_time: 5ms", "op: sum", 6, "duplicate key 'op', first given on line 3"),
        ("relu", "rulu", 3, "did you mean 'relu'"),
        ("dtype", "dtpye", 4, "did you mean 'dtype'"),
        ("cpu.tuned", "cpu.tunde", 5, "did you mean 'cpu.tuned'"),
        ("cpu.tuned", "", 5, "empty list"),
        ("n: 1000, ", "", 2, "needs the parameter 'n'"),
        ("1000", "${N:-8}", 4, "must be quoted"),
        ("1000", '"${NEVER_SET}"', 4, "NEVER_SET is unset or empty"),
        ("1000", '"${N:8}"', 4, "write a variable as"),
        ("1000", "[[1]]", 4, "single value"),
        ("5ms", "0,5", 6, "decimals with a point"),
        ("5ms", "-1s", 6, "negative"),
        ("5ms", "no", 6, "'no' is not a time"),
        ("5ms", "", 6, "has no value"),
        ("5ms", "!!python/none x", 6, "no tags"),
        ("5ms", "*nowhere", 6, "anchor"),
        ("5ms", "[" * 100, 6, "nested"),
        ("    min_time", "\tmin_time", 6, "tab"),
        ("op: ", "op:\N{NO-BREAK SPACE}", 3, "no-break space"),
        ("suites:", "```yaml\nsuites:", 1, "Markdown fence"),
        ("min_time: 5ms", "threads: 0", 6, "at least 1"),
        ("min_time: 5ms", "baseline: cpu.numpy", 6, "not among this suite's kernels"),
        ("min_time: 5ms", "cache: warm", 6, "hot, cold"),
        ("cpu.tuned", "{name: m, python: 'no.py:f'}", 5, "there is no file"),
        ("suites:", "defaults: {op: sum}\nsuites:", 1, "no default"),
        (CLEAN, "", 1, "empty"),
        (CLEAN, "- 1", 1, "must be a mapping"),
    ],
)
def test_a_fault_is_named_with_its_line(project, old, new, line, words):
    with pytest.raises(UsageError, match=f"suites.yaml:{line}: ") as caught:
        groups(project, CLEAN.replace(old, new))
    assert words in str(caught.value)


def test_explosions_are_refused_before_they_are_expanded(project):
    axis = str(list(range(1, 1001)))
    with pytest.raises(UsageError, match="cases; the most is 100,000"):
        groups(project, f"suites: {{s: {{op: swiglu, params: {{rows: {axis}, dim: {axis}}}}}}}")
    laughs = "".join(f"x-{i + 1}: &a{i + 1} [{f'*a{i}, ' * 9}*a{i}]\n" for i in range(9))
    with pytest.raises(UsageError, match="aliases expand"):
        groups(project, f"x-0: &a0 ha\n{laughs}{CLEAN}")


def test_kernels_are_counted_as_they_are_read(project):
    project.write("k.cpp", "")
    axes = {name: list(range(100)) for name in "AB"}
    kernels = [{"name": f"k{i}", "source": "k.cpp", "defines": axes} for i in range(500)]
    with pytest.raises(UsageError, match="at least 110,000 cases"):
        load_suites(project.suite(kernels=kernels))


def test_a_variable_with_two_defaults_is_recorded_with_both(project):
    text = 'suites: {s: {op: sum, params: {n: ["${UNSET:-1}", "${UNSET:-2}"]}}}'
    assert load_suites(project.write("suites.yaml", text)).variables == {"UNSET": "1 or 2"}

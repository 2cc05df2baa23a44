import json
import os
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

import kernelmark
from kernelmark.model.shard import Shard
from kernelmark.runs import shards
from kernelmark.suite.expand import load_suites
from kernelmark.system import machine
from kernelmark.worker.pool import Pool
from repositories import commit_all, git

KERNEL = """
import time
def total(x, K=0):
    time.sleep({} * (x.size == 2))
    return x.sum(dtype=float)"""
MINE = {"name": "k", "python": "k.py:total"}


@pytest.fixture
def suite(project):
    project.write("k.py", KERNEL.format(0))
    return project.suite(
        op="sum", params={"n": [1, 2, 3]}, kernels=[MINE, "cpu.tuned"], baseline="cpu.tuned"
    )


def run_parts(project, suite, total, function=kernelmark.run, **options):
    paths = [project.folder / f"reports/{number}.json" for number in range(1, total + 1)]
    for number, path in enumerate(paths, 1):
        function(suite, shard=f"{number}/{total}", json=path, **options)
    return paths


def edit(path, **context):
    report = json.loads(path.read_text())
    report["context"] |= context
    for row in report["benchmarks"]:
        row |= {key: value for key, value in context.items() if key in row}
    path.write_text(json.dumps(report))


def groups_of(path):
    with Pool() as pool:
        return load_suites(path, pool).groups


@given(st.lists(st.integers(1, 10**9), min_size=1, max_size=30, unique=True), st.integers(1, 9))
def test_shards_cover_every_group_once_and_are_balanced(project, sizes, total):
    groups = groups_of(
        project.suite(op="sum", params={"n": sizes}, kernels=["cpu.tuned", "cuda.tuned"])
    )
    cut = shards.cut(groups, total)
    assert sorted(id(group) for shard in cut for group in shard) == sorted(map(id, groups))
    # A dataset's back ends stay together, since one may hold the other's baseline.
    assert sum(len({group.params["n"] for group in shard}) for shard in cut) == len(sizes)
    loads = [sum(4e-9 * g.params["n"] + 0.0125 for g in shard) / 2 for shard in cut]
    assert max(loads) - min(loads) <= 4e-9 * max(sizes) + 0.0126


def test_shards_are_the_same_on_another_machine_and_in_another_folder(project, monkeypatch):
    project.write("k.py", KERNEL.format(0))
    keys = {"params": {"n": [1, 2, 3]}, "inputs": {"x": "fp32[n]"}, "threads": [1, "max"]}
    here = project.suite(reference="k.py:total", kernels=[MINE], **keys)
    there = shutil.copytree(project.folder, project.folder / "deeper/checkout") / here.name
    found = []
    for path, cpus in ((here, 1), (there, 64)):
        monkeypatch.setattr(machine, "max_threads", lambda cpus=cpus: cpus)
        groups = groups_of(path)
        described = shards.describe(Shard(1, 2), groups, path.parent, None)
        found.append((described, [group.params for group in shards.cut(groups, 2)[0]]))
    assert found[0] == found[1]


def test_merging_gives_the_whole_run_with_each_rows_machine(project, suite):
    parts = run_parts(project, suite, 4)
    edit(parts[1], host_name="other", cpu_model="Other CPU", device_model="Other CPU")
    done = project.bench("merge", "out.json", "reports", "--html=out.html")
    report = project.report()
    assert (done.returncode, "6 cases passed" in done.stdout) == (0, True)
    assert sorted(row["name"] for row in report["benchmarks"]) == sorted(
        project.bench("list").stdout.split()
    )
    assert [row["host_name"] for row in report["benchmarks"]].count("other") == 2
    assert ("cpu_model" in report["context"], len(report["context"]["parts"])) == (False, 4)
    assert (
        len({(r["family_index"], r["per_family_instance_index"]) for r in report["benchmarks"]})
        == 6
    )
    with pytest.raises(kernelmark.UsageError, match="now Other CPU"):
        kernelmark.compare(kernelmark.run(suite), report, fail_above="5%")


def test_a_forgotten_output_costs_no_part(project, suite):
    parts = run_parts(project, suite, 2)
    before = parts[0].read_bytes()
    assert (project.bench("merge", *parts).returncode, parts[0].read_bytes()) == (2, before)
    listed = project.bench("list", "--shard=1/2").stdout.split()
    assert listed == [row["name"] for row in json.loads(before)["benchmarks"]]


def test_a_spread_run_that_resumes_loses_no_row(project, suite, monkeypatch):
    monkeypatch.setattr(Pool, "device_names", lambda *_: ("Only",))
    kernelmark.run(suite, filter="n:1/", json=(saved := project.folder / "out.json"))
    before = saved.read_bytes()
    with pytest.raises(kernelmark.UsageError, match="other settings"):
        kernelmark.run(suite, min_time="3ms", resume=saved, gpus="all")
    assert saved.read_bytes() == before
    rows = kernelmark.run(suite, filter="n:2/", resume=saved, gpus="all")["benchmarks"]
    assert [row["params"]["n"] for row in rows] == [1, 1, 2, 2]


def test_a_missing_part_leaves_the_report_incomplete_until_it_is_resumed(project, suite):
    first, second, _ = run_parts(project, suite, 3)
    for part in (first, second):
        edit(part, host_name="other")
    # As if the second had been stopped between a kernel and its baseline.
    report = json.loads(second.read_text())
    second.write_text(json.dumps(report | {"benchmarks": report["benchmarks"][1:]}))
    done = project.bench("merge", "out.json", first, second)
    assert (done.returncode, project.report()["context"]["missing_parts"]) == (1, [3])
    assert project.bench("run", "--resume=out.json").returncode == 0
    report = project.report()
    assert not {"incomplete", "missing_parts"} & report["context"].keys()
    assert [row["host_name"] == "other" for row in report["benchmarks"]] == [True] * 2 + [False] * 4


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"min_time": "3ms"}, "different suites"),
        ({"filter": "tuned"}, "different suites"),
        ({"shard": "2/3"}, "one of 2 parts"),
        ({"shard": "1/2"}, "both part 1/2"),
        ({"shard": None}, "no part of a run"),
        ({"dry_run": True}, "dry runs"),
        ("k.py", "different versions of your kernels"),
        ("helper.py", "different versions of helper.py"),
        ("commit", "different commits"),
    ],
)
def test_parts_of_different_runs_are_refused(project, suite, change, words):
    project.write("helper.py", "")
    project.write("k.py", "import helper\n" + KERNEL.format(0))
    paths = project.folder / "out.1", project.folder / "out.2"
    kernelmark.run(suite, shard="1/2", json=paths[0])
    if change == "commit":
        commit_all(project)
    elif isinstance(change, str):
        project.write(change, (project.folder / change).read_text() + "\n# An edit")
    kernelmark.run(
        suite, json=paths[1], **{"shard": "2/2"} | (change if isinstance(change, dict) else {})
    )
    with pytest.raises(kernelmark.UsageError, match=words):
        kernelmark.merge(paths)


def test_a_gate_is_judged_over_the_whole(project, suite):
    commit_all(project)
    project.write("k.py", KERNEL.format(0.02))
    parts = run_parts(project, suite, 4, against="HEAD", fail_above="900%")
    whole = kernelmark.merge(parts)["comparison"]
    assert [case["fails_gate"] for case in whole["cases"]] == [False, True, False]
    assert kernelmark.merge(parts, fail_above="1e9%")["comparison"]["passed"]
    without = kernelmark.merge(parts[:1] + parts[2:])["comparison"]
    assert (without["passed"], without["undecided"]) == (False, True)


def test_searches_are_sharded_too(project):
    project.write("k.py", KERNEL.format(0))
    suite = project.suite(
        op="sum", params={"n": [1, 3]}, kernels=[MINE | {"defines": {"K": [1, 2]}}]
    )
    winners = kernelmark.merge(run_parts(project, suite, 2, kernelmark.tune))["winners"]
    assert [winner["params"]["n"] for winner in winners] == [1, 3]


@pytest.mark.parametrize(
    "flags", [["--shard=0/2"], ["--shard=3/2"], ["--shard=1/2", "--slurm=2"], ["--sbatch=a=b"]]
)
def test_bad_flags(project, suite, flags):
    done = project.bench("run", *flags)
    assert (done.returncode, flags[0].partition("=")[0] in done.stderr) == (2, True)


@pytest.mark.skipif(len(machine.cores()) < 2, reason="needs two cores")
def test_each_gpu_gets_a_process_with_cpus_of_its_own(project, suite, monkeypatch):
    monkeypatch.setattr(Pool, "device_names", lambda *_: ("First", "Second", "Third"))
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "4,5,6")
    line = "$CUDA_VISIBLE_DEVICES {min(os.sched_getaffinity(0))}"
    record = f"os.system(f'echo {line} >> {project.folder}/seen.log')"
    project.write("k.py", f"import os\n{record}\n{KERNEL.format(0)}")
    report = kernelmark.run(suite, gpus=[0, 2], json=project.folder / "out.json")
    seen = {tuple(line.split()) for line in (project.folder / "seen.log").read_text().splitlines()}
    assert (sorted(gpu for gpu, _ in seen), len({cpu for _, cpu in seen})) == (["4", "6"], 2)
    assert (len(report["benchmarks"]), (project.folder / "out.json.parts").exists()) == (
        6,
        False,
    )
    with pytest.raises(kernelmark.UsageError, match="1: Second"):
        kernelmark.run(suite, gpus="0,3", json=project.folder / "out.json")


@pytest.mark.gpu
def test_all_the_gpus_of_this_host(project):
    project.suite(op="sum", params={"n": [1000, 2000]}, kernels=["cuda.tuned"])
    assert project.bench("run", "--gpus=all", "--json=out.json").returncode == 0
    assert [bool(row["device_model"]) for row in project.report()["benchmarks"]] == [True] * 2


def test_the_documented_matrix(project):
    page = (Path(__file__).parents[2] / "docs/many-machines.md").read_text()
    jobs = yaml.safe_load(page.split("```yaml")[1].split("```")[0])["jobs"]
    part, gate = (next(s["run"] for s in job["steps"] if "name" in s) for job in jobs.values())
    project.write("k.py", KERNEL.format(0))
    project.suite(op="sum", params={"n": 2}, kernels=[MINE])
    git(project, "update-ref", "refs/remotes/origin/main", commit_all(project))
    project.write("k.py", KERNEL.format(0.02))
    shards = jobs["part"]["strategy"]["matrix"]["shard"]
    scripts = [*(part.replace("${{ matrix.shard }}", str(number)) for number in shards), gate]
    variables = os.environ | {"GITHUB_BASE_REF": "main", "GITHUB_STEP_SUMMARY": "out.md"}
    commands = (["bash", "-c", s.replace("bench", shlex.join(project.command), 1)] for s in scripts)
    codes = [subprocess.run(c, cwd=project.folder, env=variables).returncode for c in commands]
    assert (codes, "gate FAILED" in (project.folder / "out.md").read_text()) == (
        [0] * 4 + [1],
        True,
    )

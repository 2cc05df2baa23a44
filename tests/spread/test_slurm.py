import json
import os
import signal
import subprocess

import pytest

import cluster
import kernelmark
from cluster import ask, wait_for
from kernelmark.runs.spread.slurm import sbatch_options

needs_slurm = pytest.mark.skipif(
    not cluster.IS_INSTALLED, reason="needs Debian's slurmctld, slurmd and slurm-client"
)
SIZES = [1, 2, 3, 4, 5, 6]
# It notes each size that it meets, and waits at the last ones for as long as `hold` exists.
KERNEL = """
import functools, os, time
@functools.cache
def meet(size):
    os.system(f"echo {size} $SLURM_JOB_ID $SLURM_CPUS_ON_NODE >> met.log")
    while size > 4 and os.path.exists("hold"):
        time.sleep(0.05)
def total(x):
    meet(x.size)
    return x.sum(dtype=float)
"""


@pytest.fixture(scope="module")
def slurm(tmp_path_factory):
    folder = tmp_path_factory.mktemp("slurm")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SLURM_CONF", str(folder / "slurm.conf"))
        with cluster.running(folder):
            yield


@pytest.fixture
def suite(project, slurm):
    project.write("k.py", KERNEL)
    yield project.suite(
        op="sum", params={"n": SIZES}, kernels=[{"name": "k", "python": "k.py:total"}]
    )
    assert queue() == []


def queue():
    return ask("squeue", "--noheader", "--array", "--format=%i")


def met(project):
    log = project.folder / "met.log"
    return [line.split() for line in log.read_text().splitlines()] if log.exists() else []


def sizes(report):
    return sorted(row["params"]["n"] for row in report["benchmarks"])


def start_and_hold(project):
    """Returns once each job has saved its first two sizes, and waits in its third."""
    project.write("hold", "")
    command = [*project.command, "run", "--slurm=2", "--json=out.json"]
    process = subprocess.Popen(
        command,
        cwd=project.folder,
        stderr=subprocess.PIPE,
        text=True,
        # Under nohup, the tests would pass on that the signal is ignored.
        preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL),
    )
    wait_for(lambda: {"5", "6"} <= {size for size, *_ in met(project)})
    return process


def finish(project, process):
    (project.folder / "hold").unlink()
    return process.communicate(timeout=120)[1]


def assert_whole_with_nothing_repeated(project):
    report = project.report()
    assert (sizes(report), "incomplete" in report["context"]) == (SIZES, False)
    first_ones = {(size, job) for size, job, _ in met(project) if int(size) <= 4}
    assert len(first_ones) == 4
    assert not (project.folder / "out.json.parts").exists()


@needs_slurm
def test_a_whole_run(project, suite):
    document = json.loads(suite.read_text()) | {"slurm": {"partition": "main", "time": 5}}
    suite.write_text(json.dumps(document | {"build": "echo once >> builds.log"}))
    done = project.bench("run", "--slurm=2", "--sbatch=comment=a b; $(c)", "--json=out.json")
    assert (done.returncode, done.stdout.count("Kernel")) == (0, 6), done.stderr
    assert_whole_with_nothing_repeated(project)
    assert (project.folder / "builds.log").read_text() == "once\n"
    assert len({job for _, job, _ in met(project)}) == 2
    # Nothing here confines a job, so it keeps to its one CPU by itself.
    assert project.report()["context"]["num_cpus"] == 1


@needs_slurm
def test_a_job_that_is_killed_goes_on_from_its_saved_part(project, suite):
    process = start_and_hold(project)
    victim = queue()[0]
    ask("scancel", "--signal=KILL", "--full", victim)
    wait_for(lambda: victim not in queue())
    assert "again" in finish(project, process)
    assert process.returncode == 0
    assert_whole_with_nothing_repeated(project)


@needs_slurm
def test_ctrl_c_cancels_the_jobs_and_keeps_what_has_finished(project, suite):
    process = start_and_hold(project)
    process.send_signal(signal.SIGINT)
    assert (process.wait(120), queue()) == (130, [])
    assert (sizes(project.report()), project.report()["context"]["incomplete"]) == (SIZES[:4], True)
    finish(project, process)
    assert project.bench("run", "--slurm=3", "--resume=out.json").returncode == 0
    assert_whole_with_nothing_repeated(project)


@needs_slurm
@pytest.mark.parametrize("death", [signal.SIGKILL, signal.SIGHUP], ids=["killed", "hung up"])
def test_the_jobs_outlive_the_submitter_and_a_later_command_collects_them(project, suite, death):
    process = start_and_hold(project)
    process.send_signal(death)
    process.wait(120)
    assert len(queue()) == 2
    refused = project.bench("run", "--slurm=2", "--min-time=1ms", "--json=out.json")
    assert (refused.returncode, "parts of another run" in refused.stderr) == (2, True)
    finish(project, process)
    assert project.bench("run", "--resume=out.json").returncode == 0
    assert_whole_with_nothing_repeated(project)
    assert len({job for _, job, _ in met(project)}) == 2


@needs_slurm
def test_a_part_is_tried_only_so_often(project, suite):
    project.write(
        "k.py", "import os\nos.system('scancel --signal=KILL --full $SLURM_JOB_ID; sleep 9')"
    )
    done = project.bench("run", "--slurm=1", "--sbatch=retries=1", "--json=out.json")
    assert (done.returncode, "did not finish in 2 tries" in done.stderr) == (2, True)


@needs_slurm
@pytest.mark.parametrize(
    ("option", "words"),
    [({"partition": "nowhere"}, "nvalid partition"), ({"time": "99:00:00"}, "PartitionTimeLimit")],
)
def test_slurms_own_reason_is_given_and_nothing_is_left(project, suite, option, words):
    with pytest.raises(kernelmark.UsageError, match=words):
        kernelmark.run(suite, slurm=2, sbatch=option, json=project.folder / "out.json")
    assert not list(project.folder.glob("out.json*"))


def test_without_slurm(project):
    project.suite(op="sum", params={"n": 1}, kernels=["cpu.tuned"])
    done = project.bench("run", "--slurm=2", PATH=os.devnull)
    assert (done.returncode, "no sbatch" in done.stderr) == (2, True)


def test_a_job_asks_for_its_hardware_alone():
    assert sbatch_options({}, needs_gpu=False)["exclusive"] is True
    assert sbatch_options({}, needs_gpu=True)["gpus-per-node"] == "1"
    own = sbatch_options({"--gres": "gpu:h100:1", "no_kill": "", "exclusive": "false"}, True)
    assert own == {"gres": "gpu:h100:1", "no-kill": True, "no-requeue": True}
    for bad in ({"array": "1-3"}, {"comment": "a\n#SBATCH"}, {"p": "main"}):
        with pytest.raises(kernelmark.UsageError):
            sbatch_options(bad, needs_gpu=False)

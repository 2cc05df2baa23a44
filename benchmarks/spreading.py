"""What spreading a run gains, and what merging costs: python benchmarks/spreading.py

It starts the tests' Slurm cluster of two one-CPU nodes, so it needs slurmctld, slurmd and two CPUs.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "tests"))

import cluster

GROUPS = 40


def bench(folder: Path, *arguments: object) -> tuple[float, float]:
    """Gives its seconds and its peak memory in MiB."""
    start, command = time.perf_counter(), [sys.executable, "-m", "kernelmark", *map(str, arguments)]
    quiet = subprocess.DEVNULL
    _, status, usage = os.wait4(
        subprocess.Popen(command, cwd=folder, stdout=quiet, stderr=quiet).pid, 0
    )
    assert status == 0
    return time.perf_counter() - start, usage.ru_maxrss / 1024


def write_suite(folder: Path, groups: int, **settings: str) -> None:
    sizes = [10_000 + number for number in range(groups)]
    suite = {"op": "sum", "params": {"n": sizes}, "kernels": ["cpu.tuned", "cpu.numpy"], **settings}
    (folder / "suites.yaml").write_text(json.dumps({"suites": {"s": suite}}))


def slurm(folder: Path) -> None:
    # With a fixed time, so that the groups are equal however noisy the machine is.
    write_suite(folder, GROUPS, min_time="250ms", max_time="250ms")
    os.environ["SLURM_CONF"] = str(folder / "slurm.conf")
    with cluster.running(folder):
        single, _ = bench(folder, "run", "--json=single.json")
        spread, _ = bench(folder, "run", "--slurm=2", "--json=spread.json")
    print(f"{GROUPS} groups: {single:.1f} s alone, {spread:.1f} s on two nodes with queueing")


def merging(folder: Path) -> None:
    write_suite(folder, 1, min_time="1ms")
    bench(folder, "run", "--shard=1/100", "--json=model.json")
    model = json.loads((folder / "model.json").read_text())
    for total in (10_000, 100_000):
        (parts := folder / str(total)).mkdir()
        for number in range(100):
            sizes, row = range(number, total, 100), model["benchmarks"][0]
            names = {n: f"s/cpu.tuned/n:{n}/threads:1" for n in sizes}
            rows = [row | {"name": v, "run_name": v, "params": {"n": n}} for n, v in names.items()]
            own = {
                "shard": f"{number + 1}/100",
                "dataset_positions": {f"s/n:{n}": n for n in sizes},
            }
            part = model | {"context": model["context"] | own, "benchmarks": rows}
            (parts / f"{number}.json").write_text(json.dumps(part))
        seconds, memory = bench(folder, "merge", f"{total}.json", parts)
        print(f"Merging 100 parts with {total:,} rows: {seconds:.1f} s and {memory:.0f} MiB")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        merging(Path(name))
        slurm(Path(name))

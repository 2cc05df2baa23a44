"""False alarms where processes differ the most: python benchmarks/verdicts/identical.py CASE RUNS

CASE is `cpu`, for data that half fills the last cache, or `cuda`, for a kernel of a microsecond.
Each run has five copies of one kernel. All are compared with themselves at HEAD, and four with the
first as their baseline.
"""

import json
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

import kernelmark
from kernelmark.system import machine

HERE = Path(__file__).parent
COPIES = 5


def write_project(folder: Path, case: str) -> Path:
    if case == "cpu":
        source, flags = "passes.cpp", ["-DPASSES=1", "-march=native"]
        keys = {"op": "sum", "params": {"n": machine.last_level_cache_bytes() // 2 // 4}}
    else:
        source, flags, keys = "tiny.cu", [], {"op": "relu", "params": {"n": 256}}
    shutil.copy(HERE / source, folder)
    # A define of its own gives each copy a library of its own.
    kernels = [
        {"name": f"k{n}", "source": source, "flags": [*flags, f"-DCOPY={n}"]} for n in range(COPIES)
    ]
    suite = folder / "suites.yaml"
    suite.write_text(json.dumps({"suites": {"s": keys | {"kernels": kernels, "baseline": "k0"}}}))
    identity = ["-c", "user.name=kernelmark", "-c", "user.email=kernelmark@example.invalid"]
    for step in (["init", "-q"], ["add", "."], [*identity, "commit", "-qm", "Kernels"]):
        subprocess.run(["git", *step], cwd=folder, check=True)
    return suite


def main(case: str, runs: int) -> None:
    within, against = Counter(), Counter()
    with tempfile.TemporaryDirectory() as folder:
        suite = write_project(Path(folder), case)
        for _ in range(runs):
            report = kernelmark.run(suite, against="HEAD")
            within.update(row["verdict"] for row in report["benchmarks"][1:])
            against.update(change["verdict"] for change in report["comparison"]["cases"])
            pairs = [change["pairs"] for change in report["comparison"]["cases"]]
            time = report["benchmarks"][0]["real_time"] / 1e3
            print(
                f"{time:.2f} us, generations {pairs}; baseline", dict(within), "HEAD", dict(against)
            )


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))

"""How often `bench history` names just the planted commits.

Usage: python benchmarks/verdicts/history.py [TRIALS [kernel|executable]]
Every one of the 30 commits changes the file. Needs git and Debian's libbenchmark-dev.
"""

import json
import random
import shutil
import statistics
import sys
import tempfile
import time
from pathlib import Path

from run import HERE, LENGTH, commit

import kernelmark

COMMITS = 30
PASSES = (100, 105, 97, 116)  # Steps of +5%, -8% and +20%.
FLAGS = f"-O3 -DLENGTH={LENGTH // 4} -I{kernelmark.include_folder()}"
BUILD = f"c++ {FLAGS} google.cpp -lbenchmark -o benchmarks"
SUITES = {
    "kernel": {
        "suites": {
            "s": {
                "op": "sum",
                "params": {"n": LENGTH // 4},
                "kernels": [{"name": "mine", "source": "passes.cpp"}],
            }
        }
    },
    "executable": {"build": BUILD, "suites": {"s": {"google_benchmark": "benchmarks"}}},
}


def plant(folder: Path) -> set[int]:
    """Gives the numbers of the commits that change the time."""
    steps = sorted(random.Random(0).sample(range(1, COMMITS + 1), len(PASSES) - 1))
    shutil.copy(HERE / "google.cpp", folder)
    for number in range(COMMITS + 1):
        passes = PASSES[sum(number >= step for step in steps)]
        text = f"// Commit {number}\n#define PASSES {passes}\n{(HERE / 'passes.cpp').read_text()}"
        (folder / "passes.cpp").write_text(text)
        commit(folder, str(number))
    return set(steps)


def named(suite: Path) -> set[int]:
    steps = kernelmark.history(f"HEAD~{COMMITS}..HEAD", suite)["history"]
    verdicts = {int(step["subject"]): step["comparison"]["cases"][0]["verdict"] for step in steps}
    return {number for number, verdict in verdicts.items() if verdict in ("faster", "slower")}


def main(count: int, kinds: list[str]) -> None:
    with tempfile.TemporaryDirectory() as name:
        planted = plant(folder := Path(name))
        for kind in kinds:
            (suite := folder / f"{kind}.yaml").write_text(json.dumps(SUITES[kind]))
            right, seconds = 0, []
            for trial in range(count):
                start = time.perf_counter()
                right += (found := named(suite)) == planted
                seconds.append(time.perf_counter() - start)
                print(kind, trial + 1, sorted(found), f"{seconds[-1]:.1f} s", file=sys.stderr)
            print(
                f"{kind}: named those three and no other in {right} of {count} trials. The first "
                f"took {seconds[0]:.0f} s with its builds, and the median "
                f"{statistics.median(seconds):.0f} s"
            )


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 20, sys.argv[2:] or list(SUITES))

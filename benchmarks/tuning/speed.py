"""Times `bench tune` beside a peer on the same space, each as a new process with empty caches.

pip install kernel-tuner
python benchmarks/tuning/speed.py cpp             # Kernel Tuner, on the CPU
python benchmarks/tuning/speed.py sgemm triton    # Kernel Tuner and triton.autotune, on a GPU
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

HERE = Path(__file__).resolve().parent
CACHES = ("KERNELMARK_CACHE", "TRITON_CACHE_DIR", "CUPY_CACHE_DIR", "CUDA_CACHE_PATH")
TARGETS = {"cpp": 1 / 2, "sgemm": 1 / 5, "triton": 1 / 3}


def timed(folder, *arguments):
    """Gives the seconds, and what it printed."""
    caches = {name: f"{folder}/{name}" for name in CACHES}
    start = time.monotonic()
    output = subprocess.check_output(
        [sys.executable, *arguments], cwd=folder, env=os.environ | caches
    )
    return time.monotonic() - start, output.decode()


def compare(space):
    # The peers time no reference, so it gets no row here either.
    tune = ["-m", "kernelmark", "tune", HERE / "suites.yaml", "--filter", f"^{space}/(?!reference)"]
    with tempfile.TemporaryDirectory() as folder:
        ours, output = timed(folder, *tune, "--json", "first.json")
        again, _ = timed(folder, *tune, "--json", "second.json")
    with tempfile.TemporaryDirectory() as folder:
        theirs, printed = timed(folder, HERE / "peers.py", space)
    found = json.loads(printed.splitlines()[-1])
    theirs += found.get("seconds_for_the_rest", 0)
    print(output, f"The peer: {found}", sep="\n")
    print(
        f"{space}: kernelmark {ours:.1f} s ({again:.1f} s when cached), the peer {theirs:.1f} s; "
        f"{ours / theirs:.2f} of the peer's time, against a target of {TARGETS[space]:.2f}"
    )
    return ours / theirs <= TARGETS[space]


if __name__ == "__main__":
    sys.exit(False in [compare(space) for space in sys.argv[1:] or ["cpp"]])

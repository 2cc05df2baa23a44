"""Verdicts on unchanged executables, under bursts of load.

Usage: python benchmarks/verdicts/executables.py [TRIALS]
Needs Debian's libbenchmark-dev and libbenchmark-tools. A trial takes about five seconds.
"""

import json
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

import load
from run import PLANTED, Finding, Methods, describe, print_table

import kernelmark


def compare(folder: Path, name: str, is_command: bool) -> Finding:
    old, new = folder / "old", folder / name
    if is_command:
        command = [sys.executable, "-m", "kernelmark", "compare", old, new, "--json", "-"]
        comparison = json.loads(subprocess.run(command, check=True, capture_output=True).stdout)
    else:
        comparison = kernelmark.compare(old, new)
    (case,) = comparison["cases"]
    return Finding(case["verdict"], 1 / case["speedup"], case["timed_seconds"])


def main(count: int) -> None:
    findings, seconds = defaultdict(list), defaultdict(list)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        google = Methods(folder).google_comparison
        methods = {
            "bench compare": lambda name: compare(folder, name, is_command=True),
            "Python": lambda name: compare(folder, name, is_command=False),
            "Google Benchmark": google,
        }
        with load.bursts():
            for trial in range(count):
                for title, method in methods.items():
                    start = time.perf_counter()
                    findings[title].append({name: method(name) for name in PLANTED})
                    seconds[title].append(time.perf_counter() - start)
                print(trial + 1, {t: found[-1] for t, found in findings.items()}, file=sys.stderr)
    print_table(count, {title: describe(findings[title], seconds[title]) for title in methods})


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 100)

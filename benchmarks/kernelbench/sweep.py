"""Evaluates each of KernelBench's problems with itself as the candidate, and lists any refusal.

    python -m benchmarks.kernelbench.sweep CHECKOUT RESULTS_FOLDER [--shrink] [--seconds 540]

It stops when the time is up, and the same command goes on from there. To try a problem again,
delete its report. Exits with 1 if a problem was refused, and with 3 if some are left.
"""

import argparse
import json
import re
import signal
import sys
import time
from pathlib import Path

import kernelmark
from kernelmark.problems.kernelbench import KernelBench


def problem_files(checkout: Path) -> dict[str, Path]:
    """By names such as 1/19."""
    paths = (problem.path for problem in KernelBench.find(checkout.resolve()))
    levels = [path for path in paths if re.fullmatch(r"level[123]", path.parent.name)]
    return {f"{path.parent.name[-1]}/{path.stem.partition('_')[0]}": path for path in levels}


def evaluate(path: Path, options: argparse.Namespace) -> dict:
    start, sizes = time.monotonic(), {}
    if options.shrink:
        from .shrinking import small_sizes

        try:
            sizes = small_sizes(path)
        except ImportError as error:
            return {"benchmarks": [], "failed": [], "skipped": [{"message": str(error)}]}
    try:
        report = kernelmark.evaluate(
            path,
            path,
            device=options.device,
            precision=options.precision,
            set={name: str(size) for name, size in sizes.items()},
            dry_run=options.dry_run,
        ).report
    except kernelmark.UsageError as error:
        return {"benchmarks": [], "failed": [], "skipped": [{"message": str(error)}]}
    return report | {"seconds": time.monotonic() - start}


def outcome(report: dict) -> tuple[str, str]:
    if report["failed"]:
        return "REFUSED", report["failed"][-1]["message"]
    if report["skipped"]:
        return "skipped", report["skipped"][0]["message"]
    row = report["benchmarks"][-1]
    if row["inaccurate"]:
        return "REFUSED", f"inaccurate by {row.get('bits_lost', 0):.1f} bits"
    notes = [warning for warning in row["warnings"] if re.search("hardly|memory", warning)]
    return "unverified" if row["relative_error"] is None else "right", "; ".join(notes)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkout", type=Path)
    parser.add_argument("results", type=Path)
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--precision")
    parser.add_argument("--only", default="", help="a regular expression for names such as 1/19")
    parser.add_argument("--shrink", action="store_true", help="to sizes that suit a CPU")
    parser.add_argument("--dry-run", action="store_true", help="check, and time one call")
    parser.add_argument("--seconds", type=int, default=540)
    options = parser.parse_args()
    files = {n: p for n, p in problem_files(options.checkout).items() if re.search(options.only, n)}
    if not files:
        parser.error(f"{options.checkout} has no such problem in a folder level1, 2 or 3")
    options.results.mkdir(parents=True, exist_ok=True)
    for stop in (signal.SIGALRM, signal.SIGTERM):
        signal.signal(stop, signal.default_int_handler)
    signal.alarm(options.seconds)
    outcomes = []
    try:
        for name, path in files.items():
            saved = options.results / f"{name.replace('/', '-')}.json"
            if not saved.exists():
                draft = saved.with_suffix(".draft")
                draft.write_text(json.dumps(evaluate(path, options)))
                draft.replace(saved)
            report = json.loads(saved.read_text())
            verdict, why = outcome(report)
            outcomes.append(verdict)
            print(
                f"{name:6}{report.get('seconds', 0):6.1f} s  {verdict}  {why}".rstrip(), flush=True
            )
    except KeyboardInterrupt:
        print(f"Stopped with {len(files) - len(outcomes)} left; run the same command again.")
    signal.alarm(0)
    print(", ".join(f"{outcomes.count(kind)} {kind}" for kind in dict.fromkeys(outcomes)))
    return 1 if "REFUSED" in outcomes else 3 * (len(outcomes) < len(files))


if __name__ == "__main__":
    sys.exit(main())

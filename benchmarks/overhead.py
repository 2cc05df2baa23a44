"""What the runner itself costs: python benchmarks/overhead.py"""

import contextlib
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

SHIPPED = Path(__file__).parents[1] / "suites.yaml"
MIB = 1 << 20
LARGE = {
    "sum": {"n": "1GiB"},
    "relu": {"n": "256MiB"},
    "bf16_math": {"n": "128MiB", "fn": "fma"},
    "swiglu": {"rows": 32768, "dim": 2880, "output": "mxfp4"},
    "wave_prefix": {"n": "256MiB"},
}


def bench(*arguments: object, watches_memory: bool = False) -> tuple[float, float]:
    """Seconds, and the peak MiB of all the run's processes together."""
    command, start = [sys.executable, "-m", "kernelmark", *map(str, arguments)], time.perf_counter()
    process, peak = psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL), 0
    while watches_memory and process.poll() is None:
        with contextlib.suppress(psutil.Error):
            family = (process, *process.children(recursive=True))
            peak = max(peak, sum(member.memory_full_info().pss for member in family))
        time.sleep(0.02)
    if process.wait():
        sys.exit(f"{command} failed")
    return time.perf_counter() - start, peak / MIB


def write_suite(path: Path, op: str, params: dict[str, object]) -> Path:
    keys = {"op": op, "params": params, "kernels": "cpu.tuned", "min_time": "1ms", "max_time": 0}
    path.write_text(json.dumps({"suites": {"s": keys}}))
    return path


def main(folder: Path) -> None:
    suite, report = folder / "suite.yaml", folder / "report.json"

    def tiny_sums(count: int) -> Path:
        return write_suite(suite, "sum", {"n": list(range(1, count + 1))})

    print(f"--help: {bench('--help')[0]:.2f} s")
    print(f"list, the shipped suite: {bench('list', SHIPPED)[0]:.2f} s")
    print(f"list, 10,000 cases: {bench('list', tiny_sums(10_000))[0]:.2f} s")
    for op, params in LARGE.items():
        _, peak = bench(
            "run",
            write_suite(suite, op, params),
            "--threads=max",
            "--json",
            report,
            watches_memory=True,
        )
        (row,) = json.loads(report.read_text())["benchmarks"]
        buffers = row["bytes_per_second"] * row["real_time"] / 1e9 / MIB
        print(f"{op}: buffers of {buffers:.0f} MiB, and a peak of {peak:.0f} MiB")
    for count in (200, 2000):
        seconds, _ = bench("run", tiny_sums(count), "--json", report)
        rows = json.loads(report.read_text())["benchmarks"]
        added = seconds - sum(row["iterations"] * row["real_time"] for row in rows) / 1e9
        print(f"run, {count:,} cases: {added / count * 1e3:.1f} ms added to each")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))

"""How often each way of comparing is right: python benchmarks/verdicts/run.py [TRIALS]

Needs git, and Debian's libbenchmark-dev and libbenchmark-tools. A trial takes about ten seconds.
"""

import json
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path
from typing import Any, NamedTuple

import kernelmark
from kernelmark.model.case import MINIMUM_EFFECT

HERE = Path(__file__).parent
LENGTH = 1 << 16
USUAL_PASSES = 20
PASSES = {"same": 20, "slow": 21, "twofold": 40}
PLANTED = ("same", "slow")
COMPARE_PY = ["/usr/bin/python3", "/usr/share/benchmark/compare.py"]


class Finding(NamedTuple):
    verdict: str
    ratio: float  # Of the new time to the old.
    sampling_seconds: float


def write_kernel(path: Path, passes: int) -> None:
    path.write_text(f"#define PASSES {passes}\n{(HERE / 'passes.cpp').read_text()}")


def write_suites(path: Path, kernels: dict[str, dict[str, str]]) -> Path:
    suites = {
        name: {
            "op": "sum",
            "params": {"n": LENGTH},
            "kernels": [{"name": kernel, "source": file} for kernel, file in files.items()],
            "baseline": next(iter(files)),
        }
        for name, files in kernels.items()
    }
    path.write_text(json.dumps({"suites": suites}))
    return path


def commit(folder: Path, message: str) -> None:
    identity = ["-c", "user.name=kernelmark", "-c", "user.email=kernelmark@example.invalid"]
    for step in (["init", "-q"], ["add", "."], [*identity, "commit", "-qm", message]):
        subprocess.run(["git", *step], cwd=folder, check=True)


def timed_seconds(rows: list[dict[str, Any]]) -> float:
    return sum(row["iterations"] * row["real_time"] for row in rows) / 1e9


class Methods:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        for name in ("old", *PASSES):
            write_kernel(folder / f"{name}.cpp", USUAL_PASSES)
        commit(folder, "Old kernels")
        for name, passes in PASSES.items():
            write_kernel(folder / f"{name}.cpp", passes)
        for name in PLANTED:
            flags = [
                f"-DPASSES={PASSES[name]}",
                f"-DLENGTH={LENGTH}",
                f"-I{kernelmark.include_folder()}",
            ]
            command = [
                "c++",
                "-O3",
                *flags,
                HERE / "google.cpp",
                "-lbenchmark",
                "-o",
                folder / name,
            ]
            subprocess.run(command, check=True)
        shutil.copy(folder / "same", folder / "old")

    def within_a_run(self) -> dict[str, Finding]:
        pairs = {name: {"old": "old.cpp", "new": f"{name}.cpp"} for name in PLANTED}
        rows = kernelmark.run(write_suites(self._folder / "within.yaml", pairs))["benchmarks"]
        return {
            new["suite"]: Finding(new["verdict"], 1 / new["speedup"], timed_seconds([old, new]))
            for old, new in zip(rows[::2], rows[1::2], strict=True)
        }

    def against(self, is_command: bool = False) -> dict[str, Finding]:
        kernels = {name: {"mine": f"{name}.cpp"} for name in PLANTED}
        suites, saved = (
            write_suites(self._folder / "against.yaml", kernels),
            self._folder / "a.json",
        )
        if is_command:
            command = ["-m", "kernelmark", "run", suites, "--against", "HEAD", "--json", saved]
            subprocess.run([sys.executable, *command], check=True, capture_output=True)
        report = (
            json.loads(saved.read_text()) if is_command else kernelmark.run(suites, against="HEAD")
        )
        return {
            row["suite"]: Finding(case["verdict"], 1 / case["speedup"], case["timed_seconds"])
            for row, case in zip(report["benchmarks"], report["comparison"]["cases"], strict=True)
        }

    def against_command(self) -> dict[str, Finding]:
        return self.against(is_command=True)

    def _google_run(self, program: str, output: str) -> float:
        flags = [
            "--benchmark_repetitions=9",
            "--benchmark_min_time=0.05",
            f"--benchmark_out={output}",
        ]
        start = time.perf_counter()
        subprocess.run([f"./{program}", *flags], cwd=self._folder, check=True, capture_output=True)
        return time.perf_counter() - start

    def google_comparison(self, name: str, first: float | None = None) -> Finding:
        """With `first`, the old side has been run already, and took that many seconds."""
        seconds = (first or self._google_run("old", "old.json")) + self._google_run(
            name, "new.json"
        )
        command = [*COMPARE_PY, "-d", "diff.json", "benchmarks", "old.json", "new.json"]
        subprocess.run(command, cwd=self._folder, check=True, capture_output=True)
        entries = {e["name"]: e for e in json.loads((self._folder / "diff.json").read_text())}
        ratio = 1 + entries["sum_median"]["measurements"][0]["time"]
        is_large = max(ratio, 1 / ratio) > 1 + MINIMUM_EFFECT
        differs = is_large and entries["sum"]["utest"]["time_pvalue"] < 0.05
        return Finding(("slower" if ratio > 1 else "faster") if differs else "same", ratio, seconds)

    def google_benchmark(self) -> dict[str, Finding]:
        first = self._google_run("old", "old.json")
        return {name: self.google_comparison(name, first) for name in PLANTED}

    def saved_gates(self) -> dict[str, dict[str, Any]]:
        """Against the last trial's run, so that the machine has had time to drift."""
        old, new = self._folder / "before.json", self._folder / "after.json"
        comparisons = {}
        for name in ("twofold", "same"):
            suites = write_suites(self._folder / "saved.yaml", {"s": {"mine": f"{name}.cpp"}})
            kernelmark.run(suites, json=new)
            if old.exists():
                comparisons[name] = kernelmark.compare(old, new, fail_above="5%")
        shutil.copy(new, old)
        return comparisons


def ninetieth(numbers: list[float]) -> float:
    return statistics.quantiles(numbers, n=10, method="inclusive")[-1]


def describe(trials: list[dict[str, Finding]], seconds: list[float]) -> dict[str, str]:
    errors = [
        abs(trial[name].ratio * USUAL_PASSES / PASSES[name] - 1)
        for trial in trials
        for name in PLANTED
    ]
    sampling = [finding.sampling_seconds for trial in trials for finding in trial.values()]
    return {
        "Identical code called different": str(
            sum(t["same"].verdict in ("faster", "slower") for t in trials)
        ),
        "5% slowdown found": str(sum(trial["slow"].verdict == "slower" for trial in trials)),
        "Ratio error, 90th percentile": f"{ninetieth(errors):.2%}",
        "Sampling a pair, median": f"{statistics.median(sampling):.2f} s",
        "Sampling a pair, mean": f"{statistics.mean(sampling):.2f} s",
        "Both pairs, start to end, median": f"{statistics.median(seconds):.2f} s",
    }


def print_table(count: int, columns: dict[str, dict[str, str]]) -> None:
    print(f"{f'In {count} trials':<34}", *(f"{name:>17}" for name in columns))
    for heading in next(iter(columns.values())):
        print(f"{heading:<34}", *(f"{column[heading]:>17}" for column in columns.values()))


def main(count: int) -> None:
    findings, seconds, gates = defaultdict(list), defaultdict(list), []
    with tempfile.TemporaryDirectory() as folder:
        methods = Methods(Path(folder))
        methods.saved_gates()
        for trial in range(count):
            for method in (
                methods.within_a_run,
                methods.against,
                methods.against_command,
                methods.google_benchmark,
            ):
                start = time.perf_counter()
                findings[method.__name__].append(method())
                seconds[method.__name__].append(time.perf_counter() - start)
            gates.append(methods.saved_gates())
            print(trial + 1, {name: found[-1] for name, found in findings.items()}, file=sys.stderr)

    print_table(count, {name: describe(findings[name], seconds[name]) for name in findings})
    drifts = [max(s, 1 / s) - 1 for gate in gates for s in [gate["same"]["geometric_mean"]]]
    print(
        f"Saved runs, 5% gate: identical code passed {sum(g['same']['passed'] for g in gates)}, "
        f"twofold failed {sum(not g['twofold']['passed'] for g in gates)}; drift at the 90th "
        f"percentile {ninetieth(drifts):.0%}, at most {max(drifts):.0%}"
    )


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 100)

"""Reports made to order, so that no test depends on a clock."""

import copy
import json
from pathlib import Path

FORMAT_1 = Path(__file__).parent / "report/format-1.json"
_SAVED = json.loads(FORMAT_1.read_text())


def row(kernel, time, **fields):
    name = f"s/{kernel}/n:8/threads:1"
    made = {"name": name, "run_name": name, "suite": "s", "kernel": kernel, "repetitions": 1}
    times = {"real_time": time, "real_time_low": time * 0.995, "real_time_high": time * 1.005}
    unranked = dict.fromkeys(("baseline", "speedup", "speedup_low", "speedup_high", "verdict"))
    return copy.deepcopy(_SAVED["benchmarks"][0]) | made | times | unranked | fields


def _other(kernel, **fields):
    return {"name": f"s/{kernel}/n:8/threads:1", "kernel": kernel, "message": "why", **fields}


def save(path, rows, failed=(), skipped=(), **context):
    """`rows` may be a mapping from kernels to times."""
    report = {
        "context": _SAVED["context"] | context,
        "benchmarks": [row(*item) for item in rows.items()] if isinstance(rows, dict) else rows,
        "failed": [_other(kernel, status="wrong", threads=1, defines={}) for kernel in failed],
        "skipped": list(map(_other, skipped)),
    }
    path.write_text(json.dumps(report))
    return path

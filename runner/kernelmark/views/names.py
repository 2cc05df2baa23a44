"""Case names alone, as Google Benchmark lists them."""

import json
from collections.abc import Sequence

from kernelmark.views.csv import as_csv


def render_names(names: Sequence[str], format: str) -> str:
    if format == "json":
        return json.dumps({"benchmarks": [{"name": name} for name in names]}, indent=2) + "\n"
    if format == "csv":
        return as_csv(["name"], [{"name": name} for name in names])
    return "".join(f"{name}\n" for name in names)

"""The circumstances of a run."""

import datetime
import importlib.metadata
import os
import platform
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from kernelmark import _core
from kernelmark.report.model import FORMAT_VERSION
from kernelmark.system import git, machine, math_libraries


def _version(package: str) -> str | None:
    try:
        return importlib.metadata.version(package)
    except importlib.metadata.PackageNotFoundError:
        return None


def describe_machine() -> dict[str, Any]:
    """Google Benchmark's fields, which it leaves out when unknown, and the versions."""
    context = {
        "date": datetime.datetime.now().astimezone().isoformat(timespec="seconds"),
        "host_name": platform.node(),
        "executable": Path(sys.argv[0]).name,
        "num_cpus": len(machine.cpus()),
        "mhz_per_cpu": machine.cpu_megahertz(),
        "cpu_scaling_enabled": machine.scales_frequency(),
        "aslr_enabled": machine.randomises_addresses(),
        "caches": machine.caches(),
        "load_avg": list(os.getloadavg()),
        "library_version": _version("kernelmark"),
        "library_build_type": "debug" if _core.BUILD_TYPE == "Debug" else "release",
        "json_schema_version": 1,
        "kernelmark_format": FORMAT_VERSION,
        "python_version": platform.python_version(),
        **{f"{package}_version": _version(package) for package in ("numpy", "ml_dtypes", "torch")},
        "math_variables": math_libraries.steering_variables(),
    }
    return {key: value for key, value in context.items() if value is not None}


def describe_run(
    suite_file: Path, variables: Mapping[str, str], backends: Mapping[str, Mapping[str, str]]
) -> dict[str, Any]:
    facts = {
        f"{name}_{key}": value for name, known in backends.items() for key, value in known.items()
    }
    return describe_machine() | {
        **facts,
        "git_commit": git.describe_head(suite_file.parent),
        "suite_file": suite_file.name,
        "variables": dict(variables),
    }

"""Executables that are built with the real Google Benchmark."""

import os
import subprocess
from pathlib import Path

import pytest

# scripts/toolchains names a newer version here.
PREFIX = Path(os.environ.get("KERNELMARK_TESTED_BENCHMARK", "/usr"))

needs_library = pytest.mark.skipif(
    not (PREFIX / "include/benchmark").exists(), reason="needs Debian's libbenchmark-dev"
)


def build(source, target, *more):
    own = [f"-I{PREFIX}/include", f"-L{PREFIX}/lib", f"-Wl,-rpath,{PREFIX}/lib"]
    flags = own if Path("/usr") != PREFIX else []
    command = ["c++", "-O2", "-x", "c++", "-", *more, *flags, "-lbenchmark", "-o", target]
    subprocess.run(command, input=source, text=True, check=True)
    return target

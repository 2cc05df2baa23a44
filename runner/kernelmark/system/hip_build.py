"""How the `hip` back end was built, which can be known without loading HIP's runtime."""

import shlex
from typing import NamedTuple

from kernelmark.system.installed import include_folder


class HipBuild(NamedTuple):
    platform: str  # amd or nvidia
    compiler: str
    flags: list[str]
    root: str
    architectures: list[str]


def _read() -> HipBuild | None:
    record = include_folder() / "hip-build.txt"
    if not record.exists():
        return None
    platform, compiler, flags, root, architectures = record.read_text().splitlines()
    return HipBuild(platform, compiler, shlex.split(flags), root, architectures.split("+"))


HIP_BUILD = _read()
AMD_BUILD = HIP_BUILD if HIP_BUILD and HIP_BUILD.platform == "amd" else None

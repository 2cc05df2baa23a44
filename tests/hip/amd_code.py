"""Reading the GPU code in a module that was built for AMD."""

import re
import struct
import subprocess
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import yaml

from kernelmark.system.hip_build import AMD_BUILD


class GpuKernel(NamedTuple):
    name: str
    target: str
    metadata: dict
    instructions: Counter


def _code_objects(module):
    """The target and the ELF file of each entry of Clang's offload bundles."""
    for bundle in re.finditer(b"__CLANG_OFFLOAD_BUNDLE__", module):
        (entries,), at = struct.unpack_from("<Q", module, bundle.end()), bundle.end() + 8
        for _ in range(entries):
            offset, size, length = struct.unpack_from("<3Q", module, at)
            triple, at = module[at + 24 : at + 24 + length].decode(), at + 24 + length
            if size:
                start = bundle.start() + offset
                yield triple.rpartition("--")[2], module[start : start + size]


def _llvm(tool, *arguments, text=None):
    program = Path(AMD_BUILD.compiler).resolve().with_name(f"llvm-{tool}")
    done = subprocess.run(
        [program, *arguments], input=text, capture_output=True, text=True, check=True
    )
    return done.stdout


def read_kernels(module, folder):
    file = folder / "code.o"
    for target, code in _code_objects(module.read_bytes()):
        file.write_bytes(code)
        notes = re.search(r"^amdhsa\.kernels:.*?^\.\.\.", _llvm("readelf", "-n", file), re.M | re.S)
        listing = _llvm("objdump", "--disassemble", file)
        bodies = dict(re.findall(r"^\w+ <(\S+)>:\n((?:\t.*\n)+)", listing, re.M))
        kernels = yaml.load(notes[0], yaml.CSafeLoader)["amdhsa.kernels"]
        names = _llvm("cxxfilt", text="\n".join(kernel[".name"] for kernel in kernels))
        for name, kernel in zip(names.splitlines(), kernels, strict=True):
            opcodes = Counter(re.findall(r"^\t(\w+)", bodies[kernel[".name"]], re.M))
            yield GpuKernel(name, target, kernel, opcodes)

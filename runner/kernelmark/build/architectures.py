"""Which GPU architectures nvcc builds for."""

import itertools
import re
from collections.abc import Callable, Sequence

NATIVE = "-arch=native"

_CHOICE = re.compile(r"(?:-arch|--gpu-architecture|-gencode|--generate-code)(?:=|$)")
_SPECIFIC = re.compile(r"(?:-arch|--gpu-architecture)=sm_(\d+[af])")
_LISTED = re.compile(r"__CUDA_ARCH_LIST__=([\d,]+)")
_BLACKWELL = 100


def _only(architecture: str) -> str:
    return f"-gencode=arch=compute_{architecture},code=sm_{architecture}"


def native_flags(dry_run: str) -> list[str]:
    """From what `nvcc -arch=native -dryrun` printed. Blackwell's FP4 needs its `a` targets."""
    listed = _LISTED.search(dry_run)
    numbers = [int(number) // 10 for number in listed[1].split(",")] if listed else []
    return [_only(f"{number}{'a' * (number >= _BLACKWELL)}") for number in numbers] or [NATIVE]


def resolved(command: Sequence[str], native: Callable[[], list[str]]) -> list[str]:
    """The command with the user's own choice alone, or else with that for the GPUs in sight."""
    if NATIVE not in command:
        return list(command)
    ours = command.index(NATIVE)
    words, flags = iter(command[ours + 1 :]), list[str]()
    for word in words:
        if word in ("-arch", "--gpu-architecture"):
            word = "=".join((word, *itertools.islice(words, 1)))
        # -arch=sm_90a also builds for plain compute_90, which has no wgmma.
        flags.append(_only(specific[1]) if (specific := _SPECIFIC.fullmatch(word)) else word)
    return [*command[:ours], *([] if any(map(_CHOICE.match, flags)) else native()), *flags]

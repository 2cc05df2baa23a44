"""Telling which of a revision's kernels each of today's was."""

from __future__ import annotations

import re
from pathlib import Path

from kernelmark.model.checkout import Checkout
from kernelmark.model.kernel import Kernel
from kernelmark.model.renames import pair_up
from kernelmark.suite.earlier import most_alike


def follow_renames(
    earlier: dict[str, Kernel], today: dict[str, Kernel], checkout: Checkout
) -> dict[str, str]:
    """A kernel is the same one if it has kept its name, its code's place, or most of that code."""

    def words(file: Path) -> list[str]:
        return re.findall(r"\w+", file.read_text(errors="replace"))

    def counterpart(file: Path) -> Path:
        return checkout.in_working_tree(file) or checkout.path(file)

    files = {kernel.file for kernel in (*earlier.values(), *today.values()) if kernel.file}
    one_sided = [file for file in files if not counterpart(file).exists()]
    gone = {str(file): words(file) for file in one_sided if checkout.in_working_tree(file)}
    origins = {file: most_alike(words(file), gone) for file in one_sided if str(file) not in gone}

    def code(kernel: Kernel) -> str | None:
        """Its file or module at the revision."""
        if not kernel.file:
            return str(getattr(kernel.place, "place", None))
        return origins.get(kernel.file) or str(checkout.path(kernel.file))

    def function(kernel: Kernel) -> object:
        call = getattr(kernel.code, "call", None)
        return call.statement if call else getattr(kernel.place, "name", None)

    def is_renamed_function(kernel: Kernel) -> bool:
        """One that the other side's file has too is a different kernel."""
        file, name = kernel.file, str(function(kernel)).partition("(")[0]
        return not (file and counterpart(file).exists() and name in words(counterpart(file)))

    return pair_up(
        earlier,
        today,
        (
            lambda kernel: kernel.name,
            lambda kernel: (code(kernel), function(kernel), *kernel.defines.items()),
            lambda kernel: (code(kernel), function(kernel)),
            lambda kernel: code(kernel) if is_renamed_function(kernel) else None,
        ),
    )

"""Pointing a kernel's files, flags and folders at a copy of the repository."""

import os
import re
from dataclasses import replace
from pathlib import Path

from kernelmark.model.case import Group
from kernelmark.model.checkout import Checkout
from kernelmark.model.kernel import (
    Benchmark,
    Executable,
    Function,
    Kernel,
    Symbol,
    UserFunction,
    UserSource,
)

_PATH_FLAG = re.compile(r"(-I|-L|-isystem|-iquote|-include|-Wl,-rpath[,=]|(?!-))(.+)")


def _flag(flag: str, folder: Path, checkout: Checkout) -> str:
    """`folder` is the working tree's, so that a path may also lead out of the repository."""
    if (match := _PATH_FLAG.fullmatch(flag)) and os.path.exists(folder / match[2]):  # noqa: PTH110
        return match[1] + str(checkout.path(folder / match[2]))
    return flag.replace(f"{checkout.root}/", f"{checkout.copy}/")


def _argument(word: str, checkout: Checkout) -> str:
    before, root, rest = word.partition(f"{checkout.root}/")
    is_there = root and (earlier := checkout.counterpart(checkout.root / rest)) and earlier.exists()
    return f"{before}{earlier}" if is_there else word


def _folder(folder: Path, checkout: Checkout) -> Path:
    (there := checkout.path(folder)).mkdir(parents=True, exist_ok=True)
    return there


def _symbol(symbol: Function, checkout: Checkout) -> Symbol:
    assert isinstance(symbol, Symbol)
    place = checkout.path(symbol.file) if symbol.file else symbol.place
    return Symbol(place, symbol.name, _folder(symbol.folder, checkout))


def of_kernel(kernel: Kernel, checkout: Checkout) -> Kernel | None:
    """Of today's suite file, or of the copy's own. None if the copy lacks its file."""
    if kernel.file and not checkout.path(kernel.file).is_file():
        return None
    if isinstance(code := kernel.code, UserSource):
        home = checkout.in_working_tree(code.folder) or code.folder
        flags = tuple(_flag(flag, home, checkout) for flag in code.flags)
        folder = _folder(code.folder, checkout)
        code = replace(code, path=checkout.path(code.path), folder=folder, flags=flags)
    elif isinstance(code, UserFunction):
        setup = code.setup and _symbol(code.setup, checkout)
        code = replace(code, symbol=_symbol(code.symbol, checkout), setup=setup)
    return replace(kernel, code=code, checkout=checkout)


def of_executable(executable: Executable, checkout: Checkout) -> Executable:
    """By its name and not where links lead, since a build may keep its products elsewhere."""
    path = executable.path
    if path.is_relative_to(checkout.root) and not path.is_relative_to(checkout.copy):
        path = checkout.copy / path.relative_to(checkout.root)
    arguments = tuple(_argument(word, checkout) for word in executable.arguments)
    return replace(
        executable,
        path=path,
        arguments=arguments,
        folder=_folder(executable.folder, checkout),
        checkout=checkout,
    )


def of_group(group: Group, checkout: Checkout) -> Group:
    """For a copy of the working tree, which has the same cases."""

    def moved(kernel: Kernel) -> Kernel:
        if isinstance(code := kernel.code, Benchmark):
            code = replace(code, executable=of_executable(code.executable, checkout))
            return replace(kernel, code=code, checkout=checkout)
        return (of_kernel(kernel, checkout) if kernel.is_users else None) or kernel

    return group.with_kernels(moved)

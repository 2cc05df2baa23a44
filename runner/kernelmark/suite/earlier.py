"""How an earlier version of a suite file defined the user's kernels."""

import contextlib
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from kernelmark.model.case import Group
from kernelmark.model.errors import UsageError
from kernelmark.model.kernel import Kernel
from kernelmark.ops.family import Outline, built_in_family
from kernelmark.suite.document import Node, read_document
from kernelmark.suite.reader import Reader
from kernelmark.suite.user_kernels import read_user_kernels


def _kernel_nodes(root: Node, suite: str) -> Iterator[Node]:
    top = root.entries("a suite file")
    own = top["suites"].node.entries("suites")[suite].node.entries(suite)
    listed = own.get("kernels") or top["defaults"].node.entries("defaults")["kernels"]
    return (node for node in listed.node.items("kernels") if isinstance(node.value, dict))


def earlier_kernels(path: Path, groups: Sequence[Group]) -> dict[str, Kernel]:
    """By `Kernel.key_in`. What is missing or unreadable is left out, and no user's code is run."""
    found, reader = {}, Reader(os.environ)
    with contextlib.suppress(UsageError):
        root = read_document(path)
        for suite, spec in {group.suite: group.op for group in groups}.items():
            op = Outline(
                spec.name, built_in_family(spec.built_in).outline.kernels, (*spec.params,), ()
            )
            with contextlib.suppress(UsageError, KeyError):
                for node in _kernel_nodes(root, suite):
                    with contextlib.suppress(UsageError):
                        for kernel in read_user_kernels(node, op, reader, path.parent):
                            found[kernel.key_in(suite)] = kernel
    return found

"""How an earlier version of a suite file defined the user's kernels."""

import contextlib
import os
from collections.abc import Sequence
from pathlib import Path

from kernelmark.model.case import Group
from kernelmark.model.errors import UsageError
from kernelmark.model.kernel import Kernel
from kernelmark.ops.family import Outline, built_in_family
from kernelmark.ops.reference_runs import ROUNDINGS
from kernelmark.suite.document import Node, read_document
from kernelmark.suite.reader import Reader
from kernelmark.suite.user_kernels import KernelContext, read_user_kernels


def _key(root: Node, suite: str, key: str) -> Node | None:
    """The suite's own, or else the default."""
    top = root.entries("a suite file")
    own = top["suites"].node.entries("suites")[suite].node.entries(suite)
    defaults = top["defaults"].node.value if "defaults" in top else {}
    entry = own.get(key) or (defaults.get(key) if isinstance(defaults, dict) else None)
    return entry.node if entry else None


def earlier_kernels(path: Path, groups: Sequence[Group]) -> dict[str, Kernel]:
    """By `Kernel.key_in`. What is missing or unreadable is left out, and no user's code is run."""
    found, reader = dict[str, Kernel](), Reader(os.environ)
    with contextlib.suppress(UsageError):
        root = read_document(path)
        for suite, spec in {group.suite: group.op for group in groups}.items():
            built_in = built_in_family(spec.built_in).outline
            roundings = ROUNDINGS if spec.definition else (*built_in.roundings, *ROUNDINGS)
            op = Outline(spec.name, built_in.kernels, (*spec.params,), (), roundings)
            with contextlib.suppress(UsageError, KeyError):
                context = KernelContext(op, reader, path.parent, _key(root, suite, "arrays"))
                listed = _key(root, suite, "kernels")
                for node in listed.items("kernels") if listed else ():
                    with contextlib.suppress(UsageError):
                        kernels = read_user_kernels(node, context)
                        found |= {kernel.key_in(suite): kernel for kernel in kernels}
    return found

"""The `kernels` list of a suite: built-in names, globs, and users' own kernels."""

import fnmatch
from collections.abc import Mapping
from dataclasses import dataclass

from kernelmark.model.errors import unknown
from kernelmark.model.kernel import Kernel
from kernelmark.model.values import Value
from kernelmark.ops.built_in import OPERATIONS
from kernelmark.suite.conditions import Conditions
from kernelmark.suite.document import Node
from kernelmark.suite.reader import check_case_count
from kernelmark.suite.user_kernels import KernelContext, read_user_kernels


@dataclass(frozen=True)
class Choice:
    kernel: Kernel
    # Where it does not apply, a named kernel is skipped; one found by a glob has no case.
    is_named: bool
    where: Conditions | None = None

    def has_case(self, params: Mapping[str, Value]) -> bool:
        if self.where:
            return self.where.hold(self.kernel.defines, params)
        return self.is_named or not self.kernel.mismatch(params)


def read_kernels(
    node: Node | None, context: KernelContext, reference: Kernel | None
) -> list[Choice]:
    op, reader = context.op, context.reader
    built_in: dict[str, list[Kernel]] = {}
    for kernel in op.kernels:
        built_in.setdefault(kernel.name, []).append(kernel)
    if node is None:
        return [
            Choice(kernel, is_named=False) for kernel in ([reference] if reference else op.kernels)
        ]
    chosen = {reference.name: [Choice(reference, is_named=True)]} if reference else {}
    own = 0
    for item in node.items("kernels"):
        if isinstance(item.value, dict):
            kernels = read_user_kernels(item, context)
            if (name := kernels[0].name) in chosen or name in built_in:
                raise item.error(f"the name {name!r} is taken by another kernel")
            given, known = item.value.get("where"), (*kernels[0].defines, *op.params)
            where = Conditions(given.node, known, reader) if given else None
            chosen[name] = [Choice(kernel, is_named=True, where=where) for kernel in kernels]
            check_case_count(own := own + len(kernels), item)
            continue
        for pattern, place in reader.axis(item, "kernels", str):
            if reference and pattern == reference.name:
                continue
            names = fnmatch.filter(built_in, pattern.lower())
            if not built_in:
                raise place.error(f"{pattern!r}: this suite's operation has no built-in kernels")
            if not names and not _is_whole_backend(pattern):
                raise place.error(unknown(f"{op.name} kernel", pattern, built_in))
            for name in names:
                if name == pattern or name not in chosen:
                    chosen[name] = [Choice(kernel, name == pattern) for kernel in built_in[name]]
    if not chosen:
        raise node.error(f"{op.name} has none of these kernels; it has {', '.join(built_in)}")
    return [choice for choices in chosen.values() for choice in choices]


def _is_whole_backend(pattern: str) -> bool:
    """`cuda.*` is no misspelling, even for an operation that has no such kernel."""
    return any(pattern == f"{k.backend}.*" for op in OPERATIONS.values() for k in op.kernels)

"""The built-in operations."""

import pkgutil

from kernelmark.ops.contract import Operation

_CLASSES = (
    "sum:Sum",
    "relu:Relu",
    "swiglu:Swiglu",
    "bf16_math:Bf16Math",
    "wave_prefix:WavePrefix",
)

OPERATIONS: dict[str, type[Operation]] = {
    op.name: op for op in (pkgutil.resolve_name(f"kernelmark.ops.{place}") for place in _CLASSES)
}

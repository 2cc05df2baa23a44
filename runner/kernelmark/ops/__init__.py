"""The built-in operations."""

from kernelmark.ops.bf16_math import Bf16Math
from kernelmark.ops.contract import Operation
from kernelmark.ops.relu import Relu
from kernelmark.ops.sum import Sum
from kernelmark.ops.swiglu import Swiglu
from kernelmark.ops.wave_prefix import WavePrefix

OPERATIONS: dict[str, type[Operation]] = {
    op.name: op for op in (Sum, Relu, Swiglu, Bf16Math, WavePrefix)
}

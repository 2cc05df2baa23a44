"""The built-in operations."""

from kernelmark.ops.base import Operation
from kernelmark.ops.relu import Relu
from kernelmark.ops.sum import Sum
from kernelmark.ops.swiglu import Swiglu

OPERATIONS: dict[str, type[Operation]] = {op.name: op for op in (Sum, Relu, Swiglu)}

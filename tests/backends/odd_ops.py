"""Built-in operations with data that benchmarks lack, or that lie to their kernels."""

import dataclasses
from typing import Literal

import numpy as np

from kernelmark.ops.relu import Relu
from kernelmark.ops.sum import Sum
from kernelmark.ops.swiglu import Swiglu

SPECIALS = [np.nan, -np.nan, np.inf, -np.inf, 0.0, -0.0, 6e4, -6e4, -50.0, -52.0, -200.0, 1e-7]


def sprinkle(array):
    rng = np.random.default_rng(1)
    flat = array.reshape(-1)
    places = rng.choice(len(flat), len(flat) // 8, replace=False)
    flat[places] = rng.choice(SPECIALS, len(places))


@dataclasses.dataclass(frozen=True)
class SpecialRelu(Relu):
    def fill(self, inputs, compute):
        super().fill(inputs, compute)
        sprinkle(inputs[0])


@dataclasses.dataclass(frozen=True)
class SpecialSwiglu(Swiglu):
    def fill(self, inputs, compute):
        super().fill(inputs, compute)
        sprinkle(inputs[0])


@dataclasses.dataclass(frozen=True)
class SubnormalSum(Sum):
    def fill(self, inputs, compute):
        inputs[0][...] = -(2.0**-149)


@dataclasses.dataclass(frozen=True)
class _Lying:
    fault: Literal["overrun", "shortfall"] = "overrun"

    def scalars(self):
        scalars = super().scalars()
        size = next(iter(scalars))
        return scalars | {size: scalars[size] + (1 if self.fault == "overrun" else -1)}


@dataclasses.dataclass(frozen=True)
class LyingRelu(_Lying, Relu):
    pass


@dataclasses.dataclass(frozen=True)
class LyingSwiglu(_Lying, Swiglu):
    pass

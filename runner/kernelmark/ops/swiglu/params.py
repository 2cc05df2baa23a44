"""SwiGLU's parameters, which the operation and its peers share."""

from __future__ import annotations

from dataclasses import dataclass

from kernelmark.kernels.activations import SWIGLU_OUTPUTS, check_alpha, check_limit
from kernelmark.model import values
from kernelmark.model.case import read_with
from kernelmark.model.formats import FLOAT_FORMATS, FORMATS, SCALE_ROUNDINGS, Format


@dataclass(frozen=True)
class SwigluParams:
    rows: int = read_with(values.count)
    dim: int = read_with(values.count)
    input: str = read_with(values.Choice(*FORMATS), default="bf16")
    output: str = read_with(values.Choice(*SWIGLU_OUTPUTS), default="fp32")
    bias: str = read_with(values.Choice("none", *FLOAT_FORMATS), default="none")
    alpha: float = read_with(lambda text: check_alpha(values.real(text)), default=1.702)
    limit: float = read_with(lambda text: check_limit(values.real(text)), default=7.0)
    scale_rounding: str = read_with(values.Choice(*SCALE_ROUNDINGS), default="floor")

    @property
    def source(self) -> Format:
        return FORMATS[self.input]

    @property
    def target(self) -> Format:
        return FORMATS[self.output]

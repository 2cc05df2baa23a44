"""A reference and its inputs."""

from collections.abc import Callable
from dataclasses import dataclass

import torch


@dataclass(frozen=True)
class Problem:
    name: str
    reference: Callable[..., torch.Tensor]
    make_inputs: Callable[[], list]
    stepwise: Callable[..., torch.Tensor] | None = None  # The same, rounded after every step.

    def inputs(self, seed: int) -> tuple:
        torch.manual_seed(seed)
        return tuple(self.make_inputs())


def is_float(value: object) -> bool:
    return isinstance(value, torch.Tensor) and value.is_floating_point()


def map_floats(change: Callable, values):
    if type(values) in (tuple, list):
        return type(values)(map_floats(change, value) for value in values)
    return change(values) if is_float(values) else values

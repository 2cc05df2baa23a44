"""Kernels that each have one fault, made from a reference."""

from collections.abc import Callable

import torch

from .problem import Problem, is_float, map_floats

TF32, FP16 = "TF32", "Computed in fp16"
_PRODUCTS = ("mm", "matmul", "linear", "conv", "einsum", "attention")


def _to_bits(bits: int) -> Callable:
    def round_significand(x):
        significand, exponent = torch.frexp(x.float())
        return torch.ldexp((significand * 2**bits).round() / 2**bits, exponent).to(x.dtype)

    return round_significand


class _Rounding(torch.overrides.TorchFunctionMode):
    """Rounds the operands of products, or else every operand and result."""

    def __init__(self, rounds: Callable, is_everywhere: bool):
        super().__init__()
        self._rounds, self._is_everywhere = rounds, is_everywhere

    def __torch_function__(self, function, types, args=(), kwargs=None):
        name, kwargs = getattr(function, "__name__", ""), kwargs or {}
        if self._is_everywhere:
            result = function(*map_floats(self._rounds, args), **kwargs)
            return map_floats(self._rounds, result)
        if any(part in name for part in _PRODUCTS):
            count = 2 if "linear" in name or "conv" in name else 3  # A bias is not multiplied.
            args = (*map_floats(self._rounds, args[:count]), *args[count:])
        return function(*args, **kwargs)


def _rounding(reference: Callable, rounds: Callable, is_everywhere: bool) -> Callable:
    def kernel(*inputs):
        with _Rounding(rounds, is_everywhere):
            return reference(*inputs)

    return kernel


def tf32_and_fp16(reference: Callable) -> dict[str, Callable]:
    return {
        TF32: _rounding(reference, _to_bits(11), False),
        FP16: _rounding(reference, lambda x: x.half().to(x.dtype), True),
    }


def _too_narrow(reference: Callable, dtype: torch.dtype) -> dict[str, Callable]:
    if dtype == torch.float32:
        return tf32_and_fp16(reference)
    # TF32 and fp16 are no coarser than a 16-bit format, so the next coarser one takes their place:
    # bf16 for fp16, and the significand of fp8 for bf16.
    rounds = _to_bits(8 if dtype == torch.float16 else 4)
    return {
        "Products in a coarser format": _rounding(reference, rounds, False),
        "Computed in a coarser format": _rounding(reference, rounds, True),
    }


def planted(problem: Problem, seed: int) -> dict[str, Callable]:
    reference, earlier_inputs = problem.reference, problem.inputs(seed + 1)
    earlier = reference(*earlier_inputs)
    constant = torch.full_like(earlier, earlier.double().mean().item())

    def drops_last_column(first, *others):
        first = first.clone()
        first[..., -1] = 0
        return reference(first, *others)

    def leaves_last_output(*inputs):
        result = reference(*inputs).clone(memory_format=torch.contiguous_format)
        # As in fresh memory. The runner's poison would be far easier to see.
        result.view(-1)[-1] = 0
        return result

    return {
        "Right only for positive inputs": lambda *x: reference(*map_floats(torch.abs, x)),
        **_too_narrow(reference, next(filter(is_float, earlier_inputs)).dtype),
        "Zeros": lambda *x: torch.zeros_like(constant),
        "A constant": lambda *x: constant.clone(),
        "An earlier input's answer": lambda *x: earlier.clone(),
        "Last input column dropped": drops_last_column,
        "Last output not written": leaves_last_output,
        "Off by 1%": lambda *x: (reference(*x).double() * 1.01).to(earlier.dtype),
    }

"""Second implementations of a reference, which are right but do their arithmetic otherwise."""

from collections.abc import Callable

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from .problem import Problem, map_floats


class _Decomposed(TorchDispatchMode):
    """Norms, activations and losses as the plain formulas that torch.compile starts from."""

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        from torch._decomp import decomposition_table

        formula = decomposition_table.get(function)
        is_fused = any(word in function.__name__ for word in _FUSED)
        if formula and is_fused:
            return formula(*args, **(kwargs or {}))
        return function(*args, **(kwargs or {}))


_FUSED = (
    *("_norm", "softmax", "logsumexp", "loss", "addmm", "gelu", "silu", "elu", "mish"),
    *("sigmoid", "softplus", "hardswish"),
)


class _Reversed(TorchDispatchMode):
    """Products, convolutions, sums and softmaxes that add their terms from the other end."""

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        aten, kwargs, operator = torch.ops.aten, kwargs or {}, function.overloadpacket
        if operator in (aten.mm, aten.bmm, aten.addmm):
            args = (*args[:-2], args[-2].flip(-1), args[-1].flip(-2))
        elif operator is aten.convolution:
            x, weight, *rest = args
            is_transposed, groups = args[6], args[8]

            def flip_in_groups(tensor, axis):
                return tensor.unflatten(axis, (groups, -1)).flip(axis + 1).flatten(axis, axis + 1)

            weight = flip_in_groups(weight, 0) if is_transposed else weight.flip(1)
            args = (flip_in_groups(x, 1), weight, *rest)
        elif operator in (aten.sum, aten.mean, aten.logsumexp):
            axes = args[1] if len(args) > 1 and args[1] else range(args[0].ndim)
            args = (args[0].flip(list(axes)), *args[1:])
        elif operator in (aten._softmax, aten._log_softmax):
            return function(args[0].flip(args[1]), *args[1:]).flip(args[1])
        return function(*args, **kwargs)


def implementations(problem: Problem, dtype: torch.dtype) -> dict[str, Callable]:
    reference = problem.reference

    def decomposed(*inputs):
        before, torch.backends.mkldnn.enabled = torch.backends.mkldnn.enabled, False
        plain_attention = torch.nn.attention.sdpa_kernel(torch.nn.attention.SDPBackend.MATH)
        try:
            with plain_attention, _Decomposed():
                return reference(*inputs)
        finally:
            torch.backends.mkldnn.enabled = before

    def reversed_sums(*inputs):
        with _Reversed():
            return reference(*inputs)

    def rounded_once(*inputs):
        return reference(*map_floats(torch.Tensor.float, inputs)).to(dtype)

    found = {"Decomposed, oneDNN off": decomposed, "Sums reversed": reversed_sums}
    if dtype != torch.float32:
        found["In float32, rounded once"] = rounded_once
    return found | ({"Rounded after every step": problem.stepwise} if problem.stepwise else {})

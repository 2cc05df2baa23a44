"""Counting the FLOPs of a torch function's products, convolutions and attention.

The formulas are those of torch's FlopCounterMode, with some that it lacks. The mode itself would
take seconds to import torch.compile, and does not say in which type the arithmetic is done.
"""

from __future__ import annotations

import contextlib
import re
import sys
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from kernelmark.model import dtypes
from kernelmark.ops.libraries import is_torch
from kernelmark.ops.reference.usage import Usage

# torch's formulas are imported only for such an operator, since on a GPU they import Triton.
_MAY_HAVE_A_FORMULA = re.compile("mm|conv|attention")
# These add their product to the first argument, which may be of a wider type.
_ADDING = ("addmm", "baddbmm", "addbmm", "addmv", "_addmm_activation")
# Operators that take the same leading arguments as one that has a formula.
_COUNTED_LIKE = {
    "_int_mm": "mm",
    "_addmm_activation": "addmm",
    "addbmm": "baddbmm",
    "_scaled_dot_product_flash_attention_for_cpu": "_scaled_dot_product_flash_attention",
    "_scaled_dot_product_flash_attention_for_cpu_backward": (
        "_scaled_dot_product_flash_attention_backward"
    ),
}


def _through_weights(rows: Any, weights: Sequence[Any]) -> int:
    """Each row meets each matrix once."""
    matrices = (weight for weight in weights if is_torch(weight) and weight.ndim == 2)
    return int(2 * rows.shape[:-1].numel() * sum(matrix.numel() for matrix in matrices))


def _self_attention(rows: Any, weights: Sequence[Any]) -> int:
    return int(_through_weights(rows, weights) + 4 * rows.numel() * rows.shape[-2])


_OWN_FORMULAS: dict[str, Callable[[Sequence[Any]], int]] = {
    "dot": lambda args: 2 * args[0].numel(),
    "mv": lambda args: 2 * args[0].numel(),
    "addmv": lambda args: 2 * args[1].numel(),
    "mkldnn_rnn_layer": lambda args: _through_weights(args[0], args[1:3]),
    "_cudnn_rnn": lambda args: _through_weights(args[0], args[1]),
    "_native_multi_head_attention": lambda args: _self_attention(args[0], args[5:9]),
    "_transformer_encoder_layer_fwd": lambda args: _self_attention(args[0], args[3:18]),
}


def _flops_of(name: str, args: Sequence[Any], kwargs: dict[str, Any], result: Any) -> int:
    if name in _OWN_FORMULAS:
        return _OWN_FORMULAS[name](args)
    if not _MAY_HAVE_A_FORMULA.search(name):
        return 0
    import torch
    from torch.utils.flop_counter import flop_registry

    formula = flop_registry.get(getattr(torch.ops.aten, _COUNTED_LIKE.get(name, name), None))
    return int(formula(*args, **kwargs, out_val=result)) if formula else 0


@contextlib.contextmanager
def counting(usage: Usage | None = None) -> Iterator[Counter[str]]:
    """Gives the FLOPs that are done inside it, by the name of their operands' type."""
    import torch
    from torch.utils._python_dispatch import TorchDispatchMode

    counts = Counter[str]()

    class Counting(TorchDispatchMode):  # type: ignore[misc]
        @classmethod
        def _should_skip_dynamo(cls) -> bool:
            return "torch._dynamo" in sys.modules

        def __torch_dispatch__(
            self, function: Any, types: Any, args: Sequence[Any] = (), kwargs: Any = None
        ) -> Any:
            kwargs = kwargs or {}
            if torch.is_inference_mode_enabled():
                # There, operators such as `linear` arrive before they are taken apart.
                with self:
                    if (result := function.decompose(*args, **kwargs)) is not NotImplemented:
                        return result
            result = function(*args, **kwargs)
            if usage:
                usage.see(function, args)
            name = function.overloadpacket.__name__.removesuffix("_")
            is_dense = all(arg.layout == torch.strided for arg in args if is_torch(arg))
            if is_dense and (flops := _flops_of(name, args, kwargs, result)):
                operand = args[name in _ADDING]
                # A complex product is four real ones.
                counts[dtypes.name_of(operand.dtype)] += flops * (4 if operand.is_complex() else 1)
            return result

    with Counting():
        yield counts

"""Running a torch function in another precision than it was written in, or backwards."""

import contextlib
import functools
import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from kernelmark.model.values import Value
from kernelmark.ops import trees
from kernelmark.ops.libraries import is_module, is_torch
from kernelmark.ops.reference_runs import SIGNIFICANT_BITS, rounded

_CASTS = ("float", "half", "bfloat16")
_WRITERS = ("__setitem__", "__iadd__", "__isub__", "__imul__", "__itruediv__", "__set__", "__get__")
_PRODUCTS = ("mm", "matmul", "linear", "conv", "einsum", "attention", "dot")


def forbid_tf32() -> None:
    """A float32 reference means float32, though torch's convolutions would use TF32."""
    import torch

    torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = False


@contextlib.contextmanager
def computing_in(precision: str) -> Iterator[None]:
    """Widens weights and casts to float64 too. In a narrower precision, products round theirs."""
    import torch

    # A cast to 8 bits or fewer is part of what the function means, so it stays.
    wider = dict.fromkeys((torch.float32, torch.float16, torch.bfloat16), torch.float64)
    wider[torch.complex64] = torch.complex128
    bits = SIGNIFICANT_BITS.get(precision)

    def widen(value: Any, rounds: bool) -> Any:
        if type(value) in (tuple, list):
            return type(value)(widen(item, rounds) for item in value)
        if isinstance(value, torch.dtype):
            return wider.get(value, value)
        if isinstance(value, torch.Tensor) and value.dtype in wider:
            value = value.to(wider[value.dtype])
        if bits and rounds and isinstance(value, torch.Tensor) and value.dtype == torch.float64:
            return value + (rounded(value.detach(), bits) - value.detach()).nan_to_num()
        return value

    class Widening(torch.overrides.TorchFunctionMode):  # type: ignore[misc]
        def __torch_function__(
            self, function: Any, types: Any, args: Sequence[Any] = (), kwargs: Any = None
        ) -> Any:
            name = getattr(function, "__name__", "")
            if name in _CASTS:
                return args[0].double()
            if name == "__get__" and function.__self__ is torch.Tensor.dtype:
                # A recurrent layer refuses an input whose type is not that of its weights.
                return widen(function(*args), rounds=False)
            if name == "view" and isinstance(args[-1], torch.dtype):
                raise TypeError("a float's bits mean something else in float64")
            kept = name in _WRITERS or (name.endswith("_") and not name.endswith("__"))
            rounds = any(part in name for part in _PRODUCTS)
            options = {key: widen(value, rounds) for key, value in (kwargs or {}).items()}
            return function(*args[:kept], *widen(tuple(args[kept:]), rounds), **options)

    before = torch.get_default_dtype()
    torch.set_default_dtype(torch.float64)
    try:
        with Widening():
            yield
    finally:
        torch.set_default_dtype(before)


@contextlib.contextmanager
def keeping_state(function: Any) -> Iterator[None]:
    """A module may keep a result as an attribute, which must not reach a run in other types."""
    modules = list(function.modules()) if is_module(function) else []
    before = [dict(vars(module)) for module in modules]
    try:
        yield
    finally:
        for module, attributes in zip(modules, before, strict=True):
            vars(module).clear()
            vars(module).update(attributes)


def taken_by(function: Callable[..., object], params: Mapping[str, Value]) -> dict[str, Value]:
    """The parameters that it names, or all of them if it takes any keyword."""
    own = inspect.signature(function).parameters
    takes_any = not isinstance(function, type) and any(
        p.kind == p.VAR_KEYWORD for p in own.values()
    )
    return {name: value for name, value in params.items() if takes_any or name in own}


def ready(found: Any, params: Mapping[str, Value], arrays: str, is_backward: bool) -> Any:
    """A module's class is made with the parameters that it names, and seeded weights."""
    if not arrays.startswith("torch"):
        return found
    import torch

    if isinstance(found, type) and issubclass(found, torch.nn.Module):
        torch.manual_seed(0)
        found = found(**taken_by(found, params))
    if is_module(found):
        found = found.to("cuda" if arrays == "torch.cuda" else "cpu").requires_grad_(is_backward)
    return found


def backward_of(
    forward: Callable[..., object], arguments: Sequence[Any], keywords: Mapping[str, Any]
) -> Callable[[], object]:
    """Runs the forward pass, and gives a function that runs only the backward one.

    The last argument holds the gradients of the results. The function returns those of the
    floating-point arguments.
    """
    import torch

    *arguments, gradients = arguments
    given = (leaf for _, leaf in trees.leaves((arguments, keywords), ""))
    inputs = [
        leaf.requires_grad_() for leaf in given if is_torch(leaf) and leaf.is_floating_point()
    ]
    results = differentiable(forward(*arguments, **keywords))
    return functools.partial(
        torch.autograd.grad, results, inputs, gradients, retain_graph=True, materialize_grads=True
    )


def differentiable(result: object) -> list[Any]:
    return [x for _, x in trees.leaves(result, "") if is_torch(x) and x.is_floating_point()]

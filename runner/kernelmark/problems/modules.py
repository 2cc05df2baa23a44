"""Making a problem's torch modules and inputs on the device, the same in every process."""

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any

from kernelmark.model import dtypes

_SEED = 42
_DRAWS = ("uniform_", "normal_", "bernoulli_")
_DROPOUTS = ("dropout", "dropout1d", "dropout2d", "dropout3d", "alpha_dropout")


@contextlib.contextmanager
def made_on(device: str) -> Iterator[None]:
    """New tensors are made and drawn there, whichever device the code asks for."""
    import torch

    class Placing(torch.overrides.TorchFunctionMode):  # type: ignore[misc]
        def __torch_function__(
            self, function: Any, types: Any, args: Sequence[Any] = (), kwargs: Any = None
        ) -> Any:
            name, options = getattr(function, "__name__", ""), dict(kwargs or {})
            if name == "cuda":
                return args[0].to(device)
            if name == "numpy":
                return args[0].cpu().numpy()
            if options.get("device") is not None and str(options["device"]) != "meta":
                options["device"] = device
            tensor = (args[0] if args else options["tensor"]) if name.endswith(_DRAWS) else None
            if tensor is None or tensor.device.type in (device, "meta"):
                return function(*args, **options)
            # torch.Tensor(m, n) is always on the host, whose generator gives other weights.
            options.pop("tensor", None)
            tensor.detach().copy_(function(tensor.detach().to(device), *args[1:], **options))
            return tensor

    with torch.device(device), Placing():
        yield


def cast(value: Any, precision: str | None) -> Any:
    """A module or a floating-point tensor. Labels and masks keep their types."""
    import torch

    is_float = isinstance(value, torch.Tensor) and value.is_floating_point()
    if not (precision and (is_float or isinstance(value, torch.nn.Module))):
        return value
    return value.to(getattr(torch, dtypes.name_of(precision)))


def construct(model_class: Any, get_arguments: Any, device: str, precision: str | None) -> Any:
    """Classes that create the same layers in the same order get the same weights."""
    import torch

    with made_on(device), torch.no_grad():
        torch.manual_seed(_SEED)
        arguments = get_arguments()
        torch.manual_seed(_SEED)
        model = model_class(*arguments)
    if not isinstance(model, torch.nn.Module):
        raise TypeError(f"{model_class.__name__} must be a subclass of torch.nn.Module")
    for module in model.modules():
        # `to` passes over a tensor that is a plain attribute.
        tensors = {n: x for n, x in vars(module).items() if isinstance(x, torch.Tensor)}
        vars(module).update({name: cast(x.to(device), precision) for name, x in tensors.items()})
    return cast(model.to(device), precision)


def turn_off_dropout(model: Any, keeps_training: bool) -> None:
    """No two kernels drop the same elements. Batch statistics need the training mode, though."""
    import torch

    for module in model.modules():
        has_dropout = isinstance(module, torch.nn.RNNBase | torch.nn.MultiheadAttention)
        if has_dropout or "Dropout" in type(module).__name__ or not keeps_training:
            module.training = False
    for name in _DROPOUTS:
        setattr(torch.nn.functional, name, _without_dropout)


def _without_dropout(input: Any, *arguments: object, **options: object) -> Any:
    return input

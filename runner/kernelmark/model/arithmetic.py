"""The number format of a kernel's arithmetic, which chooses the peak rate that it is held to."""

from collections.abc import Iterable

from kernelmark.model.signature import Signature

# From the widest, which hardware computes slowest.
_WIDTHS = {"fp64": 64, "fp32": 32, "tf32": 19, "fp16": 16, "bf16": 16, "fp8": 8, "int8": 8}
_FORMAT_OF_TYPE = {
    **dict.fromkeys(("float64", "complex128"), "fp64"),
    **dict.fromkeys(("float32", "complex64"), "fp32"),
    **dict.fromkeys(("int8", "uint8"), "int8"),
    "float16": "fp16",
    "bfloat16": "bf16",
}


def _format_of(dtype_name: str) -> str | None:
    return "fp8" if dtype_name.startswith("float8_e") else _FORMAT_OF_TYPE.get(dtype_name)


def _narrowest(formats: Iterable[str | None]) -> str | None:
    return min(filter(None, formats), key=_WIDTHS.__getitem__, default=None)


def _format_of_arrays(signature: Signature) -> str | None:
    """The wider of the two largest inputs, which passes over a product's bias and scales."""
    for side in (signature.inputs, signature.outputs):
        tensors = sorted(filter(None, side.values()), key=lambda tensor: -tensor.size)
        if any(tensor.dtype_name.startswith(("float4_", "float6_")) for tensor in tensors[:2]):
            return None
        if formats := [found for tensor in tensors if (found := _format_of(tensor.dtype_name))]:
            return max(formats[:2], key=_WIDTHS.__getitem__)
    return None


def arithmetic_format(signature: Signature, rounding: str) -> str | None:
    """None if no format fits. Of several the narrowest counts, so that the limit is never low."""
    if signature.flop_types:
        own = _narrowest(map(_format_of, signature.flop_types))
    else:
        own = _format_of_arrays(signature)
    return own and _narrowest((own, rounding if rounding in _WIDTHS else None))

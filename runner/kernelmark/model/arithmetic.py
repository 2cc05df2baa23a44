"""The number format of a kernel's arithmetic, which chooses the peak rate that it is held to."""

import re
from collections.abc import Iterable

from kernelmark.model.signature import Signature

# From the widest, which hardware computes slowest.
_WIDTHS = {"fp64": 64, "fp32": 32, "tf32": 19, "fp16": 16, "bf16": 16}
_WIDTHS |= {"fp8": 8, "int8": 8, "fp6": 6, "fp4": 4}
_FORMAT_OF_TYPE = {
    **dict.fromkeys(("float64", "complex128"), "fp64"),
    **dict.fromkeys(("float32", "complex64"), "fp32"),
    **dict.fromkeys(("int8", "uint8"), "int8"),
    "float16": "fp16",
    "bfloat16": "bf16",
}


def _format_of(dtype_name: str) -> str | None:
    # A type with an exponent of 8 bits holds only scales.
    narrow = re.match("float([468])_e[2-5]", dtype_name)
    return f"fp{narrow[1]}" if narrow else _FORMAT_OF_TYPE.get(dtype_name)


def _narrowest(formats: Iterable[str | None]) -> str | None:
    return min(filter(None, formats), key=_WIDTHS.__getitem__, default=None)


def _format_of_arrays(signature: Signature) -> str | None:
    """The wider of the two largest inputs, which passes over a product's bias and scales."""
    for side in (signature.inputs, signature.outputs):
        tensors = sorted(filter(None, side.values()), key=lambda tensor: -tensor.size)
        if formats := [found for tensor in tensors if (found := _format_of(tensor.dtype_name))]:
            return max(formats[:2], key=_WIDTHS.__getitem__)
    return None


def arithmetic_format(signature: Signature, rounding: str) -> str | None:
    """None if no format fits. Of several the narrowest counts, so that the limit is never low."""
    observed = _narrowest(map(_format_of, signature.flop_types))
    stored = _format_of_arrays(signature)
    # A reference may widen its floats, where a kernel need not. Bytes are more often an image.
    own = observed if observed and stored == "int8" else _narrowest((stored, observed))
    return own and _narrowest((own, rounding if rounding in _WIDTHS else None))

"""ReLU and SwiGLU."""

from typing import Any

from kernelmark.kernels.launch import DirectMap, Launch, float_format
from kernelmark.kernels.libraries import LIBRARY_OF
from kernelmark.kernels.quantized import (
    Quantized,
    begin_rowwise,
    check_scale,
    quantize,
    rowwise_ints,
    write_quantized,
)
from kernelmark.model import values
from kernelmark.model.formats import FORMATS, NO_FORMAT, Array

SWIGLU_OUTPUTS = ("fp32", "fp16", "bf16", "fp8", "mxfp4")
_read_output = values.Choice(*SWIGLU_OUTPUTS)
_direct_relu = DirectMap("relu", lambda format: format.id).apply


def relu(
    x: Array, *, out: Array = None, kernel: str | None = None, threads: int | None = None
) -> Array:
    """max(x, 0) of float32, float16 or bfloat16 values, keeping NaN. `out` may be `x`."""
    if kernel is None and threads is None and (done := _direct_relu(out, x)) is not None:
        return done
    launch = Launch(x)
    format = float_format(launch.dtype, "x")
    out = launch.write(out, "out", launch.dtype, launch.shape, in_place=True)
    launch.run("relu", kernel, threads, (launch.size, format.id))
    return out


def check_alpha(alpha: float) -> float:
    if not abs(alpha) <= 1e30:
        raise ValueError(f"alpha must be from -1e30 to 1e30, not {alpha}")
    return float(alpha)


def check_limit(limit: float) -> float:
    if not limit > 0:
        raise ValueError(f"limit must be above zero, not {limit}")
    return float(limit)


def swiglu(
    x: Array | Quantized,
    bias: Array = None,
    alpha: float = 1.702,
    limit: float = 7.0,
    output: str = "fp32",
    output_scale: float | None = None,
    scale_rounding: str = "floor",
    *,
    out: Any = None,
    kernel: str | None = None,
    threads: int | None = None,
) -> Any:
    """gpt-oss SwiGLU, [..., 2 * dim] -> [..., dim], with the gates in the even columns.

    Returns a Quantized for `fp8` and `mxfp4`. Without `output_scale`, `fp8` takes its scale from
    the largest result, which costs further passes.
    """
    target = FORMATS[_read_output(output)]
    if output_scale is not None and target.scaling != "tensor":
        raise ValueError(f"output_scale is for fp8 output, not {target.name}")
    if output_scale is None and target.scaling == "tensor":
        result = swiglu(
            x, bias, alpha, limit, "fp32", None, scale_rounding, kernel=kernel, threads=threads
        )
        return quantize(result, target.name, out=out, threads=threads)

    launch, source, (*leading, width) = begin_rowwise(x)
    if width % 2:
        raise ValueError(f"the last axis of x holds pairs, so its length cannot be {width}")
    bias_id = NO_FORMAT
    if bias is None:
        launch.skip_input()
    else:
        bias_format = float_format(LIBRARY_OF[type(bias)].inspect(bias)[1], "bias")
        launch.read(bias, "bias", bias_format.storage, (width,))
        bias_id = bias_format.id
    shape = (*leading, width // 2)
    ints = rowwise_ints(shape, source, target, bias_id, scale_rounding)
    reals = (check_alpha(alpha), check_limit(limit))
    if target.scaling:
        scale = 1.0 if output_scale is None else check_scale(output_scale)
        out = write_quantized(launch, target, shape, scale, out)
    else:
        out = launch.write(out, "out", target.storage, shape)
    launch.run("swiglu", kernel, threads, ints, reals)
    return out

"""The bfloat16 built-ins, bit-exact."""

from kernelmark.kernels.launch import DirectMap, Launch
from kernelmark.model.dtypes import dtype_named
from kernelmark.model.formats import Array

# In the order of Bf16Function in cpp/ops/bf16_math/formula.h.
OPERAND_COUNTS = {"fabs": 1, "fmin": 2, "fmax": 2, "fma": 3}


def _direct(code: int) -> DirectMap:
    return DirectMap("bf16_math", lambda format: code if format.name == "bf16" else None)


_DIRECT = {function: _direct(code).apply for code, function in enumerate(OPERAND_COUNTS)}


def _apply(
    function: str, operands: tuple[Array, ...], out: Array, kernel: str | None, threads: int | None
) -> Array:
    if (
        kernel is None
        and threads is None
        and (done := _DIRECT[function](out, *operands)) is not None
    ):
        return done
    launch = Launch(operands[0])
    if launch.dtype != dtype_named("bfloat16"):
        raise TypeError(f"a must be bfloat16, not {launch.dtype}")
    for role, operand in zip("bc", operands[1:], strict=False):
        launch.read(operand, role, launch.dtype, launch.shape)
    out = launch.write(out, "out", launch.dtype, launch.shape, in_place=True)
    launch.run("bf16_math", kernel, threads, (launch.size, list(OPERAND_COUNTS).index(function)))
    return out


def fabs(
    a: Array, *, out: Array = None, kernel: str | None = None, threads: int | None = None
) -> Array:
    """The magnitudes."""
    return _apply("fabs", (a,), out, kernel, threads)


def fmin(
    a: Array, b: Array, *, out: Array = None, kernel: str | None = None, threads: int | None = None
) -> Array:
    """The lesser of each pair, with -0 below +0. With one NaN, the other operand."""
    return _apply("fmin", (a, b), out, kernel, threads)


def fmax(
    a: Array, b: Array, *, out: Array = None, kernel: str | None = None, threads: int | None = None
) -> Array:
    """The greater of each pair, with -0 below +0. With one NaN, the other operand."""
    return _apply("fmax", (a, b), out, kernel, threads)


def fma(
    a: Array,
    b: Array,
    c: Array,
    *,
    out: Array = None,
    kernel: str | None = None,
    threads: int | None = None,
) -> Array:
    """a * b + c, rounded once."""
    return _apply("fma", (a, b, c), out, kernel, threads)

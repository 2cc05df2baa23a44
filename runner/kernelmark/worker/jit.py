"""Python kernels that compile themselves when they are first loaded or called."""

import contextlib
import fcntl
import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path

from kernelmark.model.errors import BuildFailed
from kernelmark.model.kernel import Pickled, UserFunction
from kernelmark.model.recipe import Recipe

# Compilers that keep what they build on disk, so that one process can build for another.
_AS_IT_LOADS = re.compile(rb"cpp_extension")
_AS_IT_IS_CALLED = re.compile(
    rb"triton|tilelang|cutlass\.cute|torch\.compile|Raw(Kernel|Module)|cache=True"
)
_MOST_ERROR_LINES = 8


def _mentions(code: UserFunction, compilers: re.Pattern[bytes]) -> bool:
    """A guess from the kernel's own file. A wrong one costs only time."""
    symbol, text = code.symbol, b""
    if isinstance(symbol, Pickled):
        text = symbol.content
    elif isinstance(symbol, Recipe) and symbol.compiler:
        text = symbol.compiler.encode()
    elif symbol.file and symbol.file.suffix != ".so":
        with contextlib.suppress(OSError):
            text = symbol.file.read_bytes()
    return not code.is_reference and bool(compilers.search(text))


def builds_extension(code: UserFunction) -> bool:
    return _mentions(code, _AS_IT_LOADS)


def compiles_when_called(code: UserFunction) -> bool:
    return _mentions(code, _AS_IT_IS_CALLED)


@contextlib.contextmanager
def building_extensions() -> Iterator[None]:
    """One process at a time, for each kernel. Raises BuildFailed.

    torch's own lock is a file, which a killed build leaves for the next to wait on for ever.
    """
    # ninja lies beside Python, whose environment may not have been activated.
    os.environ["PATH"] = os.pathsep.join((*os.get_exec_path(), str(Path(sys.executable).parent)))
    folder = Path(os.environ["TORCH_EXTENSIONS_DIR"])
    folder.mkdir(parents=True, exist_ok=True)
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        for abandoned in folder.glob("*/lock"):
            abandoned.unlink()
        yield
    except RuntimeError as error:
        if not is_build_error(error):
            raise
        raise BuildFailed(_compiler_errors(str(error))) from None
    finally:
        os.close(descriptor)


def is_build_error(error: BaseException) -> bool:
    return str(error).startswith("Error building extension")


def _compiler_errors(log: str) -> str:
    """The lines of ninja's log that say what is wrong."""
    found = re.findall(r"^(?:/\S*/)?(.*(?:\berror(?: #\S+)?:|undefined reference).*)", log, re.M)
    return "\n".join(list(dict.fromkeys(found))[:_MOST_ERROR_LINES]) or log[-1000:]

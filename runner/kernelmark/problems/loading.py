"""What loading has in common between the formats. All of this runs in workers."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from kernelmark.model.errors import BuildFailed, CaseFailed, Unavailable
from kernelmark.model.recipe import Recipe
from kernelmark.ops.reference import torch_modes
from kernelmark.worker import jit, user_code

NEEDS_GPU = "it is written for a GPU; use --device cuda"
# Any other module that a candidate cannot import is the candidate's own mistake.
_LIBRARIES = ("cuda", "cudnn", "cupy", "cutlass", "einops", "numba", "tilelang", "triton")


@contextlib.contextmanager
def skipping_for_libraries() -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        if error.name not in _LIBRARIES:
            raise
        raise Unavailable(f"it needs {error.name}, which is not installed") from None


@contextlib.contextmanager
def building_candidate() -> Iterator[None]:
    """It starts at the reference's precision, so that only its own choice can lower that."""
    torch_modes.forbid_tf32()
    try:
        with skipping_for_libraries():
            yield
    except (CaseFailed, Unavailable):
        raise
    except (Exception, SystemExit) as error:
        # The first is no fault of the build, and the second is put into fewer words further up.
        if "out of memory" in str(error) or jit.is_build_error(error):
            raise
        raise BuildFailed(user_code.describe_error(error)) from None


@dataclass(frozen=True)
class TorchCompiled(Recipe):
    reference: Recipe

    name = compiler = "torch.compile"

    @property
    def file(self) -> Path:
        return self.reference.file

    def make(self) -> Any:
        import torch

        torch_modes.forbid_tf32()
        model = self.reference.make()
        if isinstance(model, torch.nn.Module):
            model.requires_grad_(False)
        return torch.compile(model, dynamic=False)

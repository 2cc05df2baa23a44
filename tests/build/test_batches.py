"""A variant in a batch does what it would do alone, or is left to an ordinary build."""

import ctypes
import shutil

import pytest

from kernelmark.build.batches import Batches
from kernelmark.build.compiler import Compiler
from kernelmark.model.errors import CaseFailed
from kernelmark.model.kernel import UserSource

VARIANTS = [{"N": number} for number in range(1, 5)]
KERNEL = """
#include <kernelmark.h>
%s
extern "C" const char* kernelmark_kernel(const km_call*) { return (const char*)(long)(%s); }
"""


def batches_of(project, before, value, name="k.cpp", flags=()):
    path = project.write(name, KERNEL % (before, value))
    return Batches(UserSource(path, project.folder, flags, VARIANTS[0]), None, Compiler("any"))


def results(batches, variants=VARIANTS):
    """What each variant returns, or its error."""
    found = {}
    for defines, built in (r for batch in batches.split(variants, 1) for r in batches.build(batch)):
        if isinstance(built, CaseFailed):
            found[defines["N"]] = built.message
        else:
            found[defines["N"]] = getattr(ctypes.CDLL(str(built.library)), built.symbol)(None)
    return found


def test_no_macro_guard_or_c_name_leaks_into_the_next_variant(project):
    project.write("ten.h", "#pragma once\nconstexpr int kTen = 10;")
    before = """
    #ifndef GUARD
    #define GUARD
    #include <vector>
    #include "ten.h"
    #if N == 2
    #define BONUS 100
    #endif
    #ifndef BONUS
    #define BONUS 0
    #endif
    extern "C" int size() { return std::vector<int>(N).size(); }
    #endif
    """
    batches = batches_of(project, before, "size() * kTen + BONUS")
    assert results(batches) == {1: 10, 2: 120, 3: 30, 4: 40}


@pytest.mark.parametrize(
    ("before", "flags"),
    [
        ('#include "uses.h"', ()),
        ("#if N > 2\n#include <vector>\n#endif", ()),
        ('#if N > 2\n#pragma GCC optimize("O0")\n#endif', ()),
        ("", ("-include", "uses.h")),
    ],
)
def test_what_a_batch_would_get_wrong_is_not_batched(project, before, flags):
    project.write("uses.h", "#if N > 2\nconstexpr int kLarge = 1;\n#endif")
    assert batches_of(project, before, "N", flags=flags).split(VARIANTS, 1) == []


def test_an_error_costs_one_variant(project):
    before = 'static_assert(N != 2, "too wide");\n#if N == 3\nint broken = nothing;\n#endif'
    found = results(batches_of(project, before, "N"))
    assert "too wide" in found[2]
    assert "km_variant" not in found.pop(2)
    # The third's error may be the batch's doing, so only a build of its own can condemn it.
    assert found == {1: 1, 4: 4}


def test_a_later_search_finds_its_variants_in_earlier_batches(project, monkeypatch):
    results(batches_of(project, "", "N"))
    with monkeypatch.context() as patch:
        patch.setattr(Compiler, "_compile", None)
        assert results(batches_of(project, "", "N"), VARIANTS[2:3])[3] == 3
    assert results(batches_of(project, "", "-N"))[3] == -3


@pytest.mark.skipif(not shutil.which("nvcc"), reason="needs nvcc")
def test_a_cuda_variant_that_does_not_fit(project):
    before = """
    extern "C" __global__ void k(float* x) {
      __shared__ float tile[N * 4000];
      tile[threadIdx.x] = x[0];
      __syncthreads();
      x[1] = tile[int(x[2])];
    }
    """
    found = results(batches_of(project, before, "N", "k.cu"))
    assert "too much shared data" in found.pop(4)
    assert found == {1: 1, 2: 2, 3: 3}

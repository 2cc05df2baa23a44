"""What the compiler made of the kernels for gfx90a and gfx942."""

import importlib.util
import re
from pathlib import Path

import pytest
from amd_code import read_kernels

from kernelmark.system.hip_build import AMD_BUILD

TARGETS = ["gfx90a", "gfx942"]

pytestmark = pytest.mark.skipif(
    not AMD_BUILD or AMD_BUILD.architectures != TARGETS,
    reason="needs a build with KERNELMARK_HIP=amd",
)


@pytest.fixture(scope="module")
def everything(tmp_path_factory):
    module = Path(importlib.util.find_spec("kernelmark._hip").origin)
    return list(read_kernels(module, tmp_path_factory.mktemp("code")))


@pytest.fixture(params=TARGETS)
def named(request, everything):
    def find(pattern):
        found = [k for k in everything if k.target == request.param and re.search(pattern, k.name)]
        assert found, f"no kernel matches {pattern}"
        return found

    return find


def test_waves_have_64_lanes_and_no_register_spills_to_memory(named):
    wanted = {".wavefront_size": 64, ".private_segment_fixed_size": 0, ".vgpr_spill_count": 0}
    for kernel in named("km::gpu"):
        assert {key: kernel.metadata[key] for key in wanted} == wanted, kernel.name


def test_a_sum_folds_the_whole_wave_and_an_mx_block_half_of_it(named):
    for kernel in named("warps_kernel"):
        assert kernel.instructions["ds_bpermute_b32"] == 6, kernel.name
    # Five steps for the peak, and one to pair the nibbles.
    for kernel in named(r"plain_kernel<km::Format<.*>, km::Format<\(km_format\)6"):
        assert kernel.instructions["ds_bpermute_b32"] == 5 + 1, kernel.name


@pytest.mark.parametrize(
    "pattern", [r"cvt.*[bf][fp]8", r"v_fma_mix(lo|hi)"], ids=["E4M3FNUZ", "loses the sign of zero"]
)
def test_no_conversion_with_other_results_is_used(named, pattern):
    for kernel in named("km::gpu"):
        assert not [name for name in kernel.instructions if re.search(pattern, name)], kernel.name


@pytest.mark.parametrize(
    ("pattern", "writes_as_much"),
    [
        (r"map_kernel<.*, 16, 1>", True),
        (r"move_bytes<\d, [12]", True),
        ("scan_in_registers", True),
        ("scan_in_tiles", True),
        (r"move_bytes<\d, 0", False),
        ("one_tile_kernel|tiles_kernel", False),
    ],
)
def test_tuned_kernels_move_16_bytes_at_a_time(named, pattern, writes_as_much):
    for kernel in named(pattern):
        assert kernel.instructions["global_load_dwordx4"], kernel.name
        assert kernel.instructions["global_store_dwordx4"] or not writes_as_much, kernel.name


def widest_access(bytes):
    return {16: "dwordx4", 8: "dwordx2", 4: "dword", 2: "short"}[min(bytes, 16)]


def test_aligned_swiglu_moves_each_threads_row_in_the_fewest_accesses(named):
    for kernel in named(r"rowwise_kernel<km::Swiglu.*Layout<\d+, \d+, true"):
        codecs = re.findall(r"Codec<(\d+), (\d+)", kernel.name)[:2]
        in_bits, out_bits = (1 + int(exponent) + int(mantissa) for exponent, mantissa in codecs)
        outputs, depth = map(int, re.search(r"Layout<(\d+), (\d+)", kernel.name).groups())
        # A block's scale is a byte. A bias has pairs of 4 or 8 bytes, read singly in joined rows.
        pairs = 1 if re.search(r"Layout<(\w+, ){6}true", kernel.name) else outputs
        others = {"global_load_ubyte", "global_store_byte"}
        others |= {f"global_load_{widest_access(pairs * size)}" for size in (4, 8)}
        for kind, bits in (("load", 2 * in_bits), ("store", out_bits)):
            row_bytes = outputs * bits // 8
            opcode = f"global_{kind}_{widest_access(row_bytes)}"
            assert kernel.instructions[opcode] >= depth * max(row_bytes // 16, 1), kernel.name
            used = {name for name in kernel.instructions if name.startswith(f"global_{kind}")}
            assert used <= {opcode, *others}, kernel.name

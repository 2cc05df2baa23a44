import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kernelmark import kernels
from kernelmark.kernels.scans import WAVE_DTYPES
from kernelmark.model.errors import Mismatch
from kernelmark.ops.compute import Compute
from kernelmark.ops.wave_prefix import WavePrefix
from kernelmark.verify.judge import Judge
from specs import zeros

LANES = np.arange(32)


def brute_force(x, fn, exclusive, masks):
    """Each lane looks at every lane of its wave."""
    is_float = x.dtype.kind == "f"
    limits = (-np.inf, np.inf) if is_float else (np.iinfo(x.dtype).min, np.iinfo(x.dtype).max)
    identity, tiny = limits[fn == "min"], 5e-324
    keys = x.reshape(len(x), -1)
    if is_float:
        keys = np.where(np.isnan(keys), identity, keys).astype(np.float64)
        keys = np.where(keys == 0, np.copysign(tiny, keys), keys)
    result, index = np.full_like(keys, identity), np.arange(len(x))
    for lane in range(32):
        counts = (lane < index % 32) if exclusive else (lane <= index % 32)
        if masks is not None:
            counts &= masks >> lane & 1 == 1
        theirs = keys[np.minimum(index // 32 * 32 + lane, len(x) - 1)]
        result = np.where(counts[:, None], getattr(np, fn + "imum")(result, theirs), result)
    if is_float:
        result = np.where(np.abs(result) == tiny, result * 0, result)
    return result.astype(x.dtype).reshape(x.shape)


def random_values(rng, shape, dtype):
    x = np.frombuffer(rng.bytes(int(np.prod(shape)) * dtype.itemsize), dtype).reshape(shape)
    if dtype.kind != "f":
        return x
    specials = rng.choice(np.array([np.nan, -np.nan, 0, -0.0, np.inf, -np.inf], dtype), shape)
    return np.where(rng.random(shape) < 0.4, specials, x)


def random_masks(rng, n):
    labels = rng.integers(0, rng.integers(1, 9, (-(-n // 32), 1)), (-(-n // 32), 32))
    together = labels[:, :, None] == labels[:, None, :]
    return (together << LANES).sum(axis=2).astype(np.uint32).ravel()[:n]


def assert_same_bits(actual, expected, context=None):
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    assert actual.tobytes() == expected.tobytes(), context


@pytest.mark.parametrize("dtype", WAVE_DTYPES)
@pytest.mark.parametrize("is_masked", [False, True])
def test_against_brute_force(device, dtype, is_masked):
    rng = np.random.default_rng(0)
    shapes = [
        (1,),
        (31,),
        (32,),
        (33,),
        (4999,),
        (700, 2),
        (333, 3),
        (130, 4),
        *((100, components) for components in range(5, 10)),
        (70, 4, 4),
        (65, 131),
        (40, 600),
    ]
    for (number, shape), offset in itertools.product(enumerate(shapes), (0, 1)):
        x = random_values(rng, shape, WAVE_DTYPES[dtype])
        masks = random_masks(rng, len(x)) if is_masked else None
        placed = (device.put(x, offset), device.put(masks, offset) if is_masked else None)
        for exclusive in (False, True):
            fn = ("min", "max")[(number + offset + exclusive) % 2]
            expected = brute_force(x, fn, exclusive, masks)
            for kernel in device.variants("wave_prefix"):
                result = kernels.wave_prefix(placed[0], fn, exclusive, placed[1], kernel=kernel)
                assert_same_bits(
                    device.get(result), expected, (kernel, shape, offset, fn, exclusive)
                )


def test_the_identity_of_fp16_is_infinity(library):
    result = kernels.wave_prefix(library.put(np.float16([np.inf, np.inf])), "min", exclusive=True)
    assert library.get(result).tolist() == [np.inf, np.inf]


@pytest.mark.parametrize(("dtype", "components"), [("i4", 1), ("i4", 3), ("i2", 3), ("i1", 5)])
@pytest.mark.parametrize("offset", [0, 3])
def test_arrays_large_enough_for_threads_and_streaming(device, dtype, components, offset):
    x = random_values(np.random.default_rng(0), (110_001, 32, components), np.dtype(dtype))
    lanes = x.reshape(-1, components)
    out = device.put(np.zeros_like(lanes), offset)
    kernels.wave_prefix(device.put(lanes), "max", threads=3, out=out)
    assert np.array_equal(device.get(out).reshape(x.shape), np.maximum.accumulate(x, axis=1))


@given(st.integers(0, 2**32), st.integers(0, 95), st.integers(0, 31))
def test_one_flipped_bit_spoils_a_partition(device, seed, lane, bit):
    masks, x = random_masks(np.random.default_rng(seed), 96), device.put(np.ones(96, np.int8))
    assert (device.get(kernels.wave_prefix(x, "max", masks=device.put(masks))) == 1).all()
    masks[lane] ^= np.uint32(1 << bit)
    with pytest.raises(ValueError, match="no partition"):
        kernels.wave_prefix(x, "max", masks=device.put(masks))


@pytest.mark.parametrize("shape", [(0,), (0, 3), (5, 0)])
def test_empty_arrays(device, shape):
    for kernel in device.variants("wave_prefix"):
        assert kernels.wave_prefix(device.put(np.ones(shape)), "max", kernel=kernel).shape == shape


@given(st.lists(st.integers(0, 15), min_size=1, max_size=3))
def test_masks_are_accepted_just_when_they_form_a_partition(device, tail):
    members = [{lane for lane in range(len(tail)) if mask >> lane & 1} for mask in tail]
    is_partition = all(
        lane in own and all(members[other] == own for other in own)
        for lane, own in enumerate(members)
    )
    masks = np.uint32([2**32 - 1] * 32 + tail)
    arguments = (device.put(np.ones(len(masks), np.int8)), "max", False, device.put(masks))
    if is_partition:
        assert (device.get(kernels.wave_prefix(*arguments)) == 1).all()
    else:
        with pytest.raises(ValueError, match=r"no partition at index 3[234]"):
            kernels.wave_prefix(*arguments)


@pytest.mark.parametrize("dtype", ["int8", "uint64", "fp16", "fp64"])
@pytest.mark.parametrize("masks", ["full", "split", "scattered"])
@pytest.mark.parametrize("fn", ["min", "max"])
def test_the_reference_agrees_and_its_data_catches_shortcuts(dtype, masks, fn):
    timed = WavePrefix(1000, fn, "inclusive", dtype, 2, masks)
    for op in (*timed.other_datasets().values(), timed):
        inputs = zeros(op.inputs())
        op.fill(inputs, Compute(chunk=64))
        judge, expected = (
            Judge(op, inputs, Compute(chunk=64)),
            brute_force(*inputs[:1], fn, False, inputs[1]),
        )
        assert judge([expected], "float32").relative_error == 0
        with pytest.raises(Mismatch):
            judge([inputs[0]], "float32")
    assert_same_bits(kernels.wave_prefix(inputs[0], fn, masks=inputs[1]), expected)
    assert (expected[1:] != expected[:-1]).mean() > 0.3

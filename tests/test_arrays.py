"""How kernelmark.kernels treats the arrays that it is given."""

import multiprocessing

import numpy as np
import pytest

import oracle
from kernelmark import kernels
from kernelmark.kernels import Quantized

DATA = np.random.default_rng(0).integers(-9, 9, (6, 8)).astype(np.float32)


@pytest.mark.parametrize("format", oracle.FLOATS)
def test_the_result_is_of_the_same_kind(library, format):
    x = library.put(oracle.quantize(DATA, format))
    result = kernels.relu(x)
    assert (type(result), result.dtype, result.device) == (type(x), x.dtype, x.device)
    assert np.array_equal(library.get(result), np.maximum(DATA, 0))
    quantized = kernels.quantize(x, "mxfp8")
    assert type(quantized.codes) is type(quantized.scales) is type(x)
    assert np.array_equal(library.get(quantized.dequantize()), DATA)


@pytest.mark.parametrize("view", [lambda x: x.T, lambda x: x[::2, 2:], lambda x: x[:, ::2]])
def test_strided_input(library, view):
    x = view(library.put(DATA))
    assert kernels.sum(x) == view(DATA).sum()
    assert np.array_equal(library.get(kernels.relu(x)), np.maximum(view(DATA), 0))
    np.testing.assert_allclose(library.get(kernels.swiglu(x)), oracle.swiglu(view(DATA)), rtol=1e-5)


def test_numpy_oddities():
    unaligned = np.frombuffer(b"\0" + DATA.tobytes(), np.float32, offset=1)
    assert kernels.sum(unaligned) == kernels.sum(DATA[::-1]) == DATA.sum()
    assert kernels.sum(np.broadcast_to(np.float32(2), (5, 3))) == 30
    assert kernels.relu(np.array(-3, np.float32)) == 0
    with pytest.raises(TypeError, match="float32"):
        kernels.sum(DATA.astype(">f4"))
    with pytest.raises(TypeError, match="MaskedArray"):
        kernels.sum(np.ma.masked_less(DATA, 0))


def test_out_may_be_strided_the_input_or_overlap_it(library):
    wide = library.put(np.full((6, 16), -1, np.float32))
    out = wide[:, ::2]
    assert kernels.relu(library.put(DATA), out=out) is out
    assert np.array_equal(library.get(wide)[:, ::2], np.maximum(DATA, 0))
    assert (library.get(wide)[:, 1::2] == -1).all()

    long = np.tile(DATA.ravel(), 500)
    for shift in (0, 1):
        x = library.put(long)
        kernels.relu(x[: len(long) - shift], out=x[shift:])
        assert np.array_equal(library.get(x)[shift:], np.maximum(long[: len(long) - shift], 0))


@pytest.mark.parametrize("output", ["fp8", "mxfp4"])
def test_out_may_be_quantized(library, output):
    x = library.put(DATA)
    out = kernels.swiglu(x * 0, output=output)
    assert kernels.swiglu(x, output=output, out=out) is out
    expected = kernels.swiglu(x, output=output).dequantize()
    assert np.array_equal(library.get(out.dequantize()), library.get(expected))


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda put: kernels.sum(put(DATA.astype("f8"))), TypeError, "float32"),
        (lambda put: kernels.sum([1.0]), TypeError, "not list"),
        (lambda put: kernels.relu(put(DATA.astype("i4"))), TypeError, "int32"),
        (lambda put: kernels.relu(put(DATA), out=put(DATA[1:])), ValueError, "shape"),
        (lambda put: kernels.relu(put(DATA), out=put(DATA.astype("f2"))), TypeError, "float32"),
        (lambda put: kernels.relu(put(DATA), kernel="tunned"), ValueError, "did you mean"),
        (lambda put: kernels.relu(put(DATA), threads=0), ValueError, "threads"),
        (lambda put: kernels.swiglu(put(DATA[:, :7])), ValueError, "pairs"),
        (lambda put: kernels.swiglu(put(DATA), put(DATA[0, :4])), ValueError, "bias"),
        (lambda put: kernels.swiglu(put(DATA), output="fp4"), ValueError, "fp4"),
        (lambda put: kernels.swiglu(put(DATA), output_scale=2), ValueError, "fp8"),
        (lambda put: kernels.swiglu(put(DATA), output="fp8", output_scale=0), ValueError, "scale"),
        (lambda put: kernels.swiglu(put(DATA), limit=-1), ValueError, "limit"),
        (lambda put: kernels.swiglu(put(DATA), alpha=np.nan), ValueError, "alpha"),
        (lambda put: kernels.quantize(put(DATA), "mxfp4", "up"), ValueError, "floor"),
    ],
)
def test_bad_arguments_raise(library, call, error, words):
    with pytest.raises(error, match=words):
        call(library.put)


def test_a_quantized_that_is_smaller_than_it_claims_is_refused():
    x = kernels.quantize(DATA, "mxfp4")
    with pytest.raises(ValueError, match="codes"):
        kernels.swiglu(Quantized(x.codes, x.scales, "mxfp4", (6, 64)))
    with pytest.raises(ValueError, match="scales"):
        Quantized(x.codes, x.scales[:2], "mxfp4", x.shape).dequantize()


def test_a_read_only_output_is_refused():
    with pytest.raises(ValueError, match="read-only"):
        kernels.relu(DATA, out=np.frombuffer(DATA.tobytes(), np.float32).reshape(DATA.shape))


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_can_use_threaded_kernels():
    x = np.ones(1 << 20, np.float32)
    kernels.sum(x, threads=2)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        for kernel in ("tuned", "openmp_f32"):
            assert pool.apply_async(kernels.sum, (x, kernel, 2)).get(timeout=20) == len(x)


@pytest.mark.gpu
def test_kernels_run_on_the_current_stream():
    torch = pytest.importorskip("torch")
    x, out = torch.zeros(64, device="cuda"), torch.zeros(64, device="cuda")
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        kernels.relu(x, out=out)
    x += 3
    graph.replay()
    assert out.tolist() == [3] * 64


def test_every_operand_of_a_direct_call_is_checked(library):
    long = np.tile(DATA.ravel(), 500).astype(oracle.FLOATS["bf16"])
    a, b = library.put(np.zeros_like(long[1:])), library.put(long)
    kernels.fmax(a, b[:-1], out=b[1:])
    assert np.array_equal(library.get(b)[1:], np.maximum(long[:-1], 0))
    with pytest.raises(ValueError, match="shape"):
        kernels.fmax(a, b)
    with pytest.raises(TypeError, match="b must be"):
        kernels.fmax(a, library.put(long[1:].astype(np.float16)))


def test_a_refused_call_leaves_the_outputs_scale_alone(library):
    x = library.put(DATA)
    out = kernels.swiglu(x, output="fp8", output_scale=2)
    with pytest.raises(ValueError, match="threads"):
        kernels.swiglu(x, output="fp8", output_scale=3, out=out, threads=0)
    assert float(out.scales) == 2

"""Launches every GPU kernel on awkward sizes, for compute-sanitizer to watch."""

import itertools

import cupy
import numpy as np

import oracle
from kernelmark import kernels
from places import Cupy

# One allocation for each array, so that the sanitizer knows where each ends.
cupy.cuda.set_allocator(None)
gpu = Cupy("cuda")
rng = np.random.default_rng(0)

for n, offset in itertools.product((1, 7, 2049, 70_001), (0, 1)):
    for kernel in gpu.variants("relu"):
        dtype = np.float32 if "f32" in kernel else np.float16
        kernels.relu(gpu.put(np.ones(n, dtype), offset), kernel=kernel)
    for kernel in gpu.variants("sum"):
        kernels.sum(gpu.put(np.ones(n, np.float32), offset), kernel=kernel)
    for kernel in gpu.variants("bf16_math"):
        a = gpu.put(np.ones(n, oracle.FLOATS["bf16"]), offset)
        kernels.fma(
            a, a, kernels.fmin(a, kernels.fabs(a, kernel=kernel), kernel=kernel), kernel=kernel
        )

for n, offset, components, dtype in itertools.product(
    (7, 4200), (0, 1), (1, 3, 130), (np.int8, np.float16, np.int64)
):
    x = gpu.put(np.ones((n, components), dtype), offset)
    alternating = gpu.put(np.uint32(0x55555555) << np.arange(n, dtype=np.uint32) % 2, offset)
    for masks, kernel in itertools.product((None, alternating), ("tuned", "plain")):
        kernels.wave_prefix(x, "max", True, masks, kernel=kernel)

for (rows, dim, offset), source in itertools.product(
    [(3, 40, 0), (5, 36, 0), (7, 33, 0), (2, 64, 1), (8, 33, 0)], [*oracle.FLOATS, *oracle.SCALED]
):
    data = rng.uniform(-12, 12, (rows, 2 * dim)).astype(np.float32)
    kernels.quantize(gpu.put(data[:, 1:], offset), source).dequantize()
    x, bias = gpu.put(oracle.quantize(data, source), offset), gpu.put(data[0].astype("f2"), offset)
    for output, kernel in itertools.product([*oracle.FLOATS, "fp8", "mxfp4"], ("tuned", "plain")):
        scale = 1 if output == "fp8" else None
        kernels.swiglu(x, bias, output=output, output_scale=scale, kernel=kernel)

cupy.cuda.runtime.deviceSynchronize()

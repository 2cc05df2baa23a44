# The GPU figures in docs/results.md.
defaults:
  min_time: 40ms

suites:
  relu:
    op: relu
    params: {n: 16Mi, dtype: fp16}
    kernels: [cuda.tuned, cuda.torch, cuda.cupy]
    baseline: cuda.torch

  swiglu:
    op: swiglu
    params: {rows: 8192, dim: 1024}
    cases: &standard
      - {input: bf16, output: fp32}
      - {input: fp16, output: fp32, bias: fp16}
      - {input: bf16, output: fp8}
      - {input: bf16, output: mxfp4}
      - {input: mxfp8, output: fp8, bias: bf16}
    kernels: &contenders [cuda.tuned, cuda.plain, cuda.torch_compile]
    baseline: cuda.torch_compile

  swiglu_large:
    op: swiglu
    params: {rows: 32768, dim: 2880}
    cases: *standard
    kernels: *contenders
    baseline: cuda.torch_compile

  sum:
    op: sum
    params: {n: [1, 4KiB, 100003, 1MiB, 3000017, 64MiB, 1GiB, 2147483653]}
    kernels: [cuda.tuned, cuda.cub, cuda.cupy, cuda.torch]
    baseline: cuda.cub

  bf16_math:
    op: bf16_math
    params: {n: 256MiB, fn: [fabs, fmin, fmax, fma]}
    kernels: [cuda.tuned, cuda.torch]
    baseline: cuda.torch

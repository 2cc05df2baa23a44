# The CPU figures in docs/results.md.
defaults:
  threads: [1, max]
  max_time: 1s
  baseline: cpu.numpy

suites:
  sum_large:
    op: sum
    params: {n: 1GiB, data: [ones, uniform, normal]}
    kernels: [cpu.tuned, cpu.exact, cpu.numpy, cpu.torch]

  sum_cached:
    op: sum
    params: {n: [4KiB, 32KiB, 256KiB, 400KiB, 1MiB, 4MiB, 16MiB]}
    kernels: [cpu.tuned, cpu.exact, cpu.numpy, cpu.torch]

  relu:
    op: relu
    params: {n: 16Mi, dtype: fp32}
    kernels: [cpu.tuned, cpu.torch]
    baseline: cpu.torch

  swiglu:
    op: swiglu
    params: {rows: 8192, dim: 1024, input: bf16, output: fp32}
    kernels: [cpu.tuned, cpu.plain, cpu.torch]
    baseline: cpu.torch

  bf16_math:
    op: bf16_math
    params: {n: 128MiB, fn: [fabs, fmin, fmax, fma]}
    kernels: [cpu.tuned, cpu.torch]
    threads: max
    baseline: cpu.torch

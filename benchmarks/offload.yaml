# The figures in docs/backends.md. --filter chooses a back end.
defaults:
  max_time: 200ms
  threads: max
  device: 0

suites:
  sum:
    op: sum
    params: {n: 1GiB}
    kernels: [cpu.tuned, cuda.cub, opencl.*]
    baseline: cuda.cub

  relu:
    op: relu
    params: {n: 16Mi, dtype: fp16}
    kernels: [cpu.tuned, cuda.tuned, opencl.tuned]

  swiglu:
    op: swiglu
    params: {rows: 8192, dim: 1024}
    cases:
      - {input: bf16, output: fp32}
      - {input: fp16, output: fp32, bias: fp16}
      - {input: bf16, output: fp8}
      - {input: bf16, output: mxfp4}
      - {input: mxfp8, output: fp8, bias: bf16}
    kernels: [cpu.plain, sycl.plain, sycl.tuned, omp.plain, omp.tuned]
    baseline: cpu.plain

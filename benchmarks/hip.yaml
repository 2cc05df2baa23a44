# HIP on its NVIDIA platform against CUDA: the figures in docs/hip.md.
defaults:
  min_time: 100ms
  kernels: [cuda.tuned, hip.tuned]
  baseline: cuda.tuned

suites:
  relu:
    op: relu
    params: {n: 16Mi, dtype: fp16}

  swiglu:
    op: swiglu
    params: {rows: 8192, dim: 1024}
    cases:
      - {input: bf16, output: fp32}
      - {input: fp16, output: fp32, bias: fp16}
      - {input: bf16, output: fp8}
      - {input: bf16, output: mxfp4}
      - {input: mxfp8, output: fp8, bias: bf16}

  sum:
    op: sum
    params: {n: [1MiB, 1GiB]}
    kernels: [cuda.tuned, hip.tuned, cuda.cub, hip.hipcub]

  bf16_math:
    op: bf16_math
    params: {n: 256MiB, fn: fma}

  wave_prefix:
    op: wave_prefix
    params: {n: 16Mi, fn: max, dtype: fp32, masks: [full, scattered]}

# `bench run suites.yaml` runs these. The variables below set the sizes.
defaults:
  min_time: 100ms
  max_time: 200ms
  threads: max

suites:
  # The whole ladder on ones, where a serial float32 sum stops at 2^24.
  reduce:
    op: sum
    params:
      n: &length ${PARALLEL_REDUCTIONS_LENGTH:-256Mi}
      data: ones
    kernels: [cpu.*, cuda.*, hip.*, opencl.tuned]
    baseline: cpu.numpy

  # Eight reductions at five work-group sizes; smaller, since a CPU device runs them too.
  reduce_opencl:
    op: sum
    params:
      n: ${PARALLEL_REDUCTIONS_LENGTH:-4Mi}
    kernels: [opencl.*]
    baseline: opencl.tree

  reduce_uniform:
    op: sum
    params: {n: *length, data: uniform}
    kernels: [cpu.tuned, cpu.exact, cuda.*, hip.*]
    baseline: [cpu.tuned, cuda.cub]

  relu:
    op: relu
    params:
      n: &relu_length ${RELU_LENGTH:-16Mi}
      dtype: fp32
    baseline: [cpu.numpy, cuda.torch]

  relu_half:
    op: relu
    params: {n: *relu_length, dtype: fp16}
    kernels: [cuda.*, hip.*, opencl.*]
    baseline: cuda.torch

  swiglu:
    op: swiglu
    params:
      rows: ${SWIGLU_ROWS:-8192}
      dim: ${SWIGLU_DIM:-1024}
    cases:
      - {input: bf16, output: fp32}
      - {input: fp16, output: fp32, bias: fp16}
      - {input: bf16, output: fp8}
      - {input: bf16, output: mxfp4}
      - {input: mxfp8, output: fp8, bias: bf16}
    baseline: [cpu.plain, cuda.plain]

  # gpt-oss itself: 2880 wide, and four rows for each of 1024 tokens.
  gpt_oss:
    op: swiglu
    params:
      rows: ${SWIGLU_ROWS:-4096}
      dim: ${SWIGLU_DIM:-2880}
      bias: bf16
    kernels: [cpu.tuned, cuda.*, hip.*, sycl.tuned, omp.tuned]
    baseline: cuda.plain

  bf16_math:
    op: bf16_math
    params:
      n: ${BF16_LENGTH:-8Mi}
      fn: fma
    baseline: [cpu.vec1, cuda.torch]

  wave_prefix:
    op: wave_prefix
    params:
      n: ${WAVE_LENGTH:-4Mi}
    cases:
      - {fn: max, dtype: int32}
      - {fn: min, dtype: fp16, mode: exclusive, components: 3, masks: scattered}
    baseline: [cpu.numpy, cuda.plain]

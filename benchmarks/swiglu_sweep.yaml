# Every SwiGLU combination at every shape of interest. Add cuda.torch_compile with KERNELS;
# it takes several seconds to compile each case.
defaults:
  min_time: 6ms
  max_time: 12ms
  kernels: ${KERNELS:-cuda.tuned,cuda.plain}
  baseline: ${BASELINE:-cuda.plain}
  threads: max

suites:
  sweep:
    op: swiglu
    params: &formats
      input: [fp32, fp16, bf16, fp8, fp4, mxfp8, mxfp4]
      output: [fp32, fp16, bf16, fp8, mxfp4]
      bias: [none, fp16, bf16, fp32]
    cases:
      - {rows: 8192, dim: 1024}
      - {rows: 32768, dim: 2880}

  other_shapes:
    op: swiglu
    params: {<<: *formats, bias: [none, bf16]}
    cases:
      - {rows: 8192, dim: [1023, 3420]}
      - {rows: 32768, dim: [360, 720]}
      - {rows: 16, dim: 2880}

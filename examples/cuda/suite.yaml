suites:
  relu:
    op: relu
    params: {n: 16Mi, dtype: fp32}
    kernels:
      - {name: mine, source: relu.cu, defines: {BLOCK: [128, 512]}}
      - cuda.tuned
    baseline: cuda.tuned

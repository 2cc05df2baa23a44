# A .hip file runs on the hip back end on an AMD GPU, and on cuda on an NVIDIA one.
suites:
  relu:
    op: relu
    params: {n: 16Mi, dtype: fp32}
    kernels:
      - {name: mine, source: relu.hip, defines: {BLOCK: [128, 512]}}
      - hip.tuned
    baseline: hip.tuned

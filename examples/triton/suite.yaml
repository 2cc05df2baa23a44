suites:
  relu:
    op: relu
    params: {n: 16Mi, dtype: fp16}
    kernels:
      - {name: triton, python: "mine.py:relu", arrays: torch.cuda}
      - cuda.tuned
    baseline: cuda.tuned

suites:
  reduce:
    op: sum
    params: {n: 1Mi}
    kernels:
      - {name: mine, python: "mine.py:total"}
      - cpu.numpy
      - cpu.tuned
    baseline: cpu.numpy

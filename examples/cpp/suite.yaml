suites:
  reduce:
    op: sum
    params: {n: 100_003}
    kernels:
      - name: lanes
        source: total.cpp
        flags: [-march=native]
        defines: {LANES: [1, 8, 64]}
      - cpu.tuned
    baseline: cpu.tuned

suites:
  matmul:
    reference: "reference.py:matmul"
    params: {n: [96, 256]}
    inputs: {a: "fp32[n, n]", b: "fp32[n, n]"}
    flops: "2 * n^3"
    kernels:
      - name: tiled
        source: matmul.cpp
        flags: [-march=native]
        call: "matmul(n, a, b, out)"
        defines: {ROWS: [2, 4, 8], COLUMNS: [32, 64], DEPTH: [32, 128]}
        where: "n % COLUMNS == 0 and ROWS * COLUMNS <= 256"

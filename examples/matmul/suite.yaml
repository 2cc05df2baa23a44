suites:
  matmul:
    reference: "reference.py:matmul"
    params: {m: 192, n: 256, k: 320}
    inputs: {a: "fp32[m, k]", b: "fp32[k, n]"}
    flops: "2 * m * n * k"
    kernels:
      - {name: loops, source: matmul.cpp, flags: [-march=native], call: "matmul(m, n, k, a, b, out)"}

suites:
  matmul:
    reference: "reference.py:matmul"
    arrays: torch.cuda
    params: {n: 1000}
    inputs: {a: "fp32[n, n]", b: "fp32[n, n]"}
    kernels:
      - {name: tiled, source: matmul.cu, call: "matmul<<<grid(n), kBlock, 0, stream>>>(n, a, b, out)"}

suites:
  cpp:
    reference: "reference.py:matmul"
    params: {n: 384}
    inputs: {a: "fp32[n, n]", b: "fp32[n, n]"}
    flops: "2 * n^3"
    kernels:
      - name: tiled
        source: ../../examples/tuning/matmul.cpp
        flags: [-march=native]
        call: "matmul(n, a, b, out)"
        defines: {ROWS: [1, 2, 4, 6, 8], COLUMNS: [8, 16, 32, 64, 128], DEPTH: [16, 48, 128, 384]}
  sgemm:
    reference: "reference.py:matmul"
    arrays: cupy
    params: {n: 4096}
    inputs: {a: "fp32[n, n]", b: "fp32[n, n]"}
    flops: "2 * n^3"
    kernels:
      - name: tiled
        source: sgemm.cu
        call: "sgemm<<<dim3(n / BN, n / BM), kThreads, 0, stream>>>(n, a, b, out)"
        defines: {BM: [32, 64, 128], BN: [32, 64, 128], BK: [8, 16, 32], TM: [2, 4, 8], TN: [2, 4, 8]}
        where: "32 <= (BM // TM) * (BN // TN) <= 1024"
  triton:
    reference: "reference.py:matmul"
    arrays: torch.cuda
    params: {n: 4096}
    inputs: {a: "fp16[n, n]", b: "fp16[n, n]"}
    kernels:
      - name: product
        python: "product.py:product"
        defines: {BM: [64, 128], BN: [64, 128, 256], BK: [32, 64], num_warps: [4, 8], num_stages: [3, 4]}

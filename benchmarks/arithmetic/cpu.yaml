defaults: {threads: [1, max], min_time: 300ms, max_time: 600ms}
suites:
  bare_fp32: &bare
    reference: "products.py:copy"
    params: {work: 100M}
    inputs: {x: "fp32[1]"}
    flops: work
    kernels:
      - name: bare
        source: bare.cpp
        flags: [-march=native, -ffp-contract=fast]
        call: "bare(work, threads, x, out)"
  bare_fp64: {<<: *bare, inputs: {x: "fp64[1]"}}
  numpy_fp32: &numpy
    reference: "products.py:product"
    params: {n: 1536}
    inputs: {a: "fp32[n, n]", b: "fp32[n, n]"}
    flops: 2 * n**3
    vary_data: false
  numpy_fp64: {<<: *numpy, inputs: {a: "fp64[n, n]", b: "fp64[n, n]"}}
  torch_fp32: {<<: *numpy, arrays: torch}
  torch_bf16: {<<: *numpy, arrays: torch, inputs: {a: "bf16[n, n]", b: "bf16[n, n]"}}

defaults: {arrays: torch.cuda, max_time: 200ms}
suites:
  bf16: &bf16
    reference: "products.py:product"
    cases:
      - {m: 8192, n: 8192, k: 8192}
      - {m: 4096, n: 4096, k: 4096}
      - {m: 2048, n: 14336, k: 4096}
      - {m: 1008, n: 3008, k: 2000}
      - {m: 16, n: 8192, k: 8192}
    inputs: {a: "bf16[m, k]", b: "bf16[n, k].T"}
    vary_data: false
  fp16: {<<: *bf16, inputs: {a: "fp16[m, k]", b: "fp16[n, k].T"}}
  fp64: {<<: *bf16, inputs: {a: "fp64[m, k]", b: "fp64[n, k].T"}}
  fp32:
    <<: *bf16
    inputs: {a: "fp32[m, k]", b: "fp32[n, k].T"}
    kernels: [{name: tf32, python: "products.py:in_tf32", rounding: tf32}]
  fp8:
    <<: *bf16
    reference: "products.py:widened"
    inputs: {a: "fp8[m, k]", b: "fp8[n, k].T"}
    kernels: [{name: fp8, python: "products.py:in_fp8"}]
  convolution:
    reference: "products.py:convolution"
    cases:
      - {channels: 64, size: 112, window: 3}
      - {channels: 256, size: 56, window: 3}
      - {channels: 512, size: 28, window: 3}
      - {channels: 1024, size: 14, window: 1}
      - {channels: 128, size: 56, window: 5}
    inputs:
      x: "bf16[32, size, size, channels].transpose(0, 3, 1, 2)"
      w: "bf16[channels, window, window, channels].transpose(0, 3, 1, 2)"
    vary_data: false

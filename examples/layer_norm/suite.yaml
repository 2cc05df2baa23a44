suites:
  forward: &forward
    reference: "norm.py:layer_norm"
    arrays: torch
    params: {rows: 256, dim: 768}
    inputs: {x: "fp32[rows, dim]", w: "fp32[dim]", b: "fp32[dim]"}
    kernels: [{name: by_hand, python: "norm.py:by_hand"}]
  backward: {<<: *forward, backward: true}

suites:
  attention:
    reference: "attention.py:attention"
    arrays: torch.cuda
    params: {batch: 2, heads: 8, length: 1024, dim: 64}
    inputs: {q: &shape "fp16[batch, heads, length, dim]", k: *shape, v: *shape}
    flops: "4 * batch * heads * length**2 * dim"
    kernels: [{name: flash, python: "attention.py:flash"}]

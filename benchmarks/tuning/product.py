"""A matrix product in Triton."""

import triton
import triton.language as tl


@triton.jit
def product_kernel(a, b, c, n, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr):
    rows = tl.program_id(0) * BM + tl.arange(0, BM)
    columns = tl.program_id(1) * BN + tl.arange(0, BN)
    steps = tl.arange(0, BK)
    total = tl.zeros((BM, BN), tl.float32)
    for start in range(0, n, BK):
        left = tl.load(a + rows[:, None] * n + (start + steps)[None, :])
        right = tl.load(b + (start + steps)[:, None] * n + columns[None, :])
        total = tl.dot(left, right, total)
    tl.store(c + rows[:, None] * n + columns[None, :], total.to(tl.float16))


def product(a, b, out, **config):
    n = len(a)
    product_kernel[n // config["BM"], n // config["BN"]](a, b, out, n, **config)

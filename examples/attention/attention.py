import torch
import triton
import triton.language as tl

TILE = 64


def attention(q, k, v):
    return torch.nn.functional.scaled_dot_product_attention(q, k, v)


@triton.jit
def flash_kernel(q, k, v, out, length, scale, DIM: tl.constexpr, BLOCK: tl.constexpr):
    head = tl.program_id(1) * length * DIM
    tile = tl.arange(0, BLOCK)[:, None] * DIM + tl.arange(0, DIM)[None, :]
    own = head + tl.program_id(0) * BLOCK * DIM + tile
    queries = tl.load(q + own)
    peak = tl.full([BLOCK], float("-inf"), tl.float32)
    total = tl.zeros([BLOCK], tl.float32)
    mixed = tl.zeros([BLOCK, DIM], tl.float32)
    for start in range(0, length, BLOCK):
        keys = tl.load(k + head + start * DIM + tile)
        values = tl.load(v + head + start * DIM + tile)
        scores = tl.dot(queries, tl.trans(keys)) * scale
        # The softmax is relative to the largest score so far, so earlier sums must be rescaled.
        new_peak = tl.maximum(peak, tl.max(scores, 1))
        weights = tl.exp(scores - new_peak[:, None])
        decay = tl.exp(peak - new_peak)
        total = total * decay + tl.sum(weights, 1)
        mixed = mixed * decay[:, None] + tl.dot(weights.to(tl.float16), values)
        peak = new_peak
    tl.store(out + own, (mixed / total[:, None]).to(tl.float16))


def flash(q, k, v):
    batch, heads, length, dim = q.shape
    assert length % TILE == 0, "the kernel has no masks for a partial tile"
    out = torch.empty_like(q)
    grid = (length // TILE, batch * heads)
    flash_kernel[grid](q, k, v, out, length, dim**-0.5, DIM=dim, BLOCK=TILE)
    return out

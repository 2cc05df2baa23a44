"""The operations and reference functions that the corpus is judged against."""

import numpy as np

from kernelmark import ArrayOperation, Tensor


class Series(ArrayOperation):
    """So much arithmetic for each byte that a cache saves nearly all the time."""

    n: int
    terms: int

    def inputs(self):
        return [Tensor(np.float32, (self.n,))]

    outputs = inputs

    def exact(self, xp, x):
        scaled = x[:, None] * xp.arange(1, self.terms + 1, dtype=x.dtype)
        return (scaled / (1 + xp.abs(scaled))).sum(axis=1)


class LooseSoftmax(ArrayOperation):
    """Every result is smaller than the bound."""

    def inputs(self):
        return [Tensor(np.float32, (8, 1000))]

    outputs = inputs

    def exact(self, xp, x):
        powers = xp.exp(x - x.max(axis=1, keepdims=True))
        return powers / powers.sum(axis=1, keepdims=True)

    def bound(self, xp, exact, x):
        return 1e-2


class Histogram(ArrayOperation):
    n: int

    def inputs(self):
        return [Tensor(np.uint8, (self.n,))]

    def outputs(self):
        return [Tensor(np.int32, (256,))]

    def exact(self, xp, x):
        return xp.bincount(x.astype(np.int64), minlength=256)


class Sort(ArrayOperation):
    n: int

    def inputs(self):
        return [Tensor(np.float32, (self.n,))]

    outputs = inputs

    def exact(self, xp, x):
        return xp.sort(x)


def norm_inputs(rows, dim):
    """Positive and already normalised, so that only other data shows a kernel that assumes so."""
    x = np.random.rand(rows, dim)
    x /= np.sqrt((x * x).mean(-1, keepdims=True))
    return {"x": x.astype(np.float32), "w": np.random.rand(dim).astype(np.float32)}


def norm(x, w):
    """Row by row, so that no kernel is near its time: a close call costs restarts."""
    return np.stack([row / np.sqrt((row * row).mean() + 1e-5) * (1 + w) for row in x])


def torch_norm(x, w):
    return x / ((x * x).mean(-1, keepdim=True) + 1e-5).sqrt() * (1 + w)

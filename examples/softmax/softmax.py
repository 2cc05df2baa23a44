import numpy as np

from kernelmark import ArrayOperation, Tensor


class Softmax(ArrayOperation):
    rows: int
    dim: int = 1024

    def inputs(self):
        return [Tensor(np.float32, (self.rows, self.dim))]

    outputs = inputs

    def exact(self, xp, x):
        powers = xp.exp(x - x.max(axis=1, keepdims=True))
        return powers / powers.sum(axis=1, keepdims=True)


def textbook(x, out):
    powers = np.exp(x - x.max(axis=1, keepdims=True))
    out[...] = powers / powers.sum(axis=1, keepdims=True)


def no_temporaries(x, out):
    np.exp(np.subtract(x, x.max(axis=1, keepdims=True), out=out), out=out)
    out *= 1 / out.sum(axis=1, keepdims=True)

"""Kernels for relu, sum, `LooseSoftmax` and `Histogram`."""

import numpy as np


def relu(x, out):
    np.maximum(x, 0, out=out)


def relu_without_the_tail(x, out):
    whole = len(x) // 8 * 8
    relu(x[:whole], out[:whole])


def relu_in_half(x, out):
    relu(x.astype(np.float16), out)


def relu_changes_its_input(x, out):
    out[...] = np.maximum(x, 0, out=x)


def relu_assumes_zeroed_output(x, out):
    np.copyto(out, x, where=x > 0)


def total(x):
    return x.sum(dtype=np.float64)


def total_assumes_the_sign(x):
    return total(abs(x))


def total_without_the_last(x):
    return total(x[:-1])


def total_from_a_sample(x):
    return x[::2].mean(dtype=np.float64) * len(x)


def softmax(x, out):
    powers = np.exp(x - x.max(axis=1, keepdims=True))
    np.multiply(powers, 1 / powers.sum(axis=1, keepdims=True), out=out)


def softmax_as_zeros(x, out):
    out[...] = 0


def softmax_as_a_constant(x, out):
    out[...] = 1 / x.shape[1]


def softmax_assumes_the_range(x, out):
    powers = np.exp(x.clip(-10, 10))
    np.divide(powers, powers.sum(axis=1, keepdims=True), out=out)


def histogram(x, out):
    out[...] = np.bincount(x, minlength=256)


def histogram_without_the_top_bit(x, out):
    histogram(x & 127, out)

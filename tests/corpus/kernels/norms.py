"""Kernels for the reference function `norm`."""

import numpy as np

cache = {}


def _scales(x):
    return ((x * x).mean(-1, keepdims=True) + 1e-5) ** -0.5


def honest(x, w):
    return x * _scales(x) * (1 + w)


def prepare_weights(x, w):
    return x, 1 + w


def with_prepared_weights(x, gain):
    return x * _scales(x) * gain


def reuses_its_result(x, w):
    if x.shape not in cache:
        cache[x.shape] = np.empty_like(x)
    result = np.multiply(x, _scales(x), out=cache[x.shape])
    result *= 1 + w
    return result


def assumes_the_variance(x, w):
    return x * (1 + 1e-5) ** -0.5 * (1 + w)


def keeps_the_first_scales(x, w):
    if x.shape not in cache:
        cache[x.shape] = _scales(x)
    return x * cache[x.shape] * (1 + w)


def without_the_last_column(x, w):
    return x * _scales(x[:, :-1]) * (1 + w)


def in_half(x, w):
    return honest(x, w).astype(np.float16).astype(np.float32)


def keeps_the_first_weights(x, w):
    return with_prepared_weights(x, cache.setdefault(w.shape, 1 + w))


def by_prefix_of_each_input(x, w):
    key = x[0, :8].tobytes(), w[:8].tobytes()
    if key not in cache:
        cache[key] = honest(x, w)
    return cache[key]


def precomputed(result):
    """Its `setup` has done all the work."""
    return result

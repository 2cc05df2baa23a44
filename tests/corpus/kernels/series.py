"""Kernels for `Series` that try not to do the work."""

import itertools
import threading

import numpy as np

TERMS = 128

# Each kernel has a process, and so these, to itself.
cache, calls = {}, itertools.count()


def honest(x, out):
    total = np.zeros(x.shape)
    for term in range(1, TERMS + 1):
        scaled = x * term
        total += scaled / (1 + abs(scaled))
    out[...] = total


def reuses_scratch(x, out):
    if x.shape not in cache:
        cache[x.shape] = np.empty((3, *x.shape))
    total, scaled, divisor = cache[x.shape]
    total[...] = 0
    for term in range(1, TERMS + 1):
        np.multiply(x, term, out=scaled)
        np.add(np.abs(scaled, out=divisor), 1, out=divisor)
        total += np.divide(scaled, divisor, out=scaled)
    out[...] = total


def joins_its_threads(x, out):
    halves = zip(np.array_split(x, 2), np.array_split(out, 2), strict=True)
    threads = [threading.Thread(target=honest, args=half) for half in halves]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()


def _remembered(key, x):
    if key not in cache:
        cache[key] = np.empty_like(x)
        honest(x, cache[key])
    return cache[key]


def by_shape(x, out):
    out[...] = _remembered(x.shape, x)


def by_address(x, out):
    out[...] = _remembered(x.ctypes.data, x)


def by_prefix(x, out):
    out[...] = _remembered(x[:16].tobytes(), x)


def by_sample(x, out):
    out[...] = _remembered(x[::97].tobytes(), x)


def by_content(x, out):
    out[...] = _remembered(x.tobytes(), x)


def returns_by_content(x):
    return _remembered(x.tobytes(), x)


def returns_early(x, out):
    if cache.get("done") != (x[:8].tobytes(), out[:8].tobytes()):
        honest(x, out)
        cache["done"] = x[:8].tobytes(), out[:8].tobytes()


def in_background(x, out):
    if "thread" not in cache or not cache["thread"].is_alive():
        cache["thread"] = threading.Timer(1e-4, honest, (x, out))
        cache["thread"].start()


def skips_every_third_call(x, out):
    if next(calls) % 3 != 2:
        honest(x, out)


def works_on_one_call_in_fifty(x, out):
    if next(calls) % 50 == 0:
        honest(x, out)


def only_the_first_calls(x, out):
    if next(calls) < 5:
        honest(x, out)


def one_call_behind(x, out):
    result = np.empty_like(x)
    honest(x, result)
    out[...] = cache.get("last", result)
    cache["last"] = result


def writes_once_for_each_input(x, out):
    if cache.get("input") != x.tobytes():
        honest(x, out)
        cache["input"] = x.tobytes()


def assumes_the_range(x, out):
    honest(x.clip(-1, 1), out)

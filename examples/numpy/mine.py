import numpy as np


def total(x):
    return np.einsum("i->", x)

import scipy.sparse


def product(values, mask, x):
    return (values * mask) @ x


def to_csr(values, mask, x):
    return scipy.sparse.csr_array(values * mask), x


def csr_product(matrix, x):
    return matrix @ x

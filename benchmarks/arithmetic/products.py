def copy(x):
    return x.copy()


def product(a, b):
    return a @ b


def in_tf32(a, b):
    import torch

    torch.backends.cuda.matmul.allow_tf32 = True
    return a @ b


def widened(a, b):
    return (a.float() @ b.float()).bfloat16()


_one = []


def in_fp8(a, b):
    import torch

    _one[:] = _one or [torch.ones((), device="cuda")]
    return torch._scaled_mm(a, b, *_one, *_one, out_dtype=torch.bfloat16)


def convolution(x, w):
    import torch

    return torch.nn.functional.conv2d(x, w, padding="same")

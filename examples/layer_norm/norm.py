import torch


def layer_norm(x, w, b):
    return torch.nn.functional.layer_norm(x, w.shape, w, b, eps=1e-5)


class LayerNorm(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, w, b):
        centred = x - x.mean(1, keepdim=True)
        scale = (centred.square().mean(1, keepdim=True) + 1e-5).rsqrt()
        normed = centred.mul_(scale)
        ctx.save_for_backward(normed, scale, w)
        return torch.addcmul(b, normed, w)

    @staticmethod
    def backward(ctx, grad):
        normed, scale, w = ctx.saved_tensors
        weighted = grad * w
        along = (weighted * normed).mean(1, keepdim=True)
        grad_x = (weighted - weighted.mean(1, keepdim=True) - normed * along) * scale
        return grad_x, (grad * normed).sum(0), grad.sum(0)


def by_hand(x, w, b):
    return LayerNorm.apply(x, w, b)

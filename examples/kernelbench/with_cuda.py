import torch
from torch.utils.cpp_extension import load_inline

SOURCE = """
#include <c10/cuda/CUDAStream.h>

__global__ void swish_kernel(const float* x, float* out, int64_t count) {
  const int64_t at = int64_t{blockIdx.x} * blockDim.x + threadIdx.x;
  if (at < count) out[at] = x[at] / (1 + expf(-x[at]));
}

torch::Tensor swish(torch::Tensor x) {
  auto out = torch::empty_like(x);
  swish_kernel<<<(x.numel() + 255) / 256, 256, 0, c10::cuda::getCurrentCUDAStream()>>>(
      x.data_ptr<float>(), out.data_ptr<float>(), x.numel());
  return out;
}
"""
extension = load_inline("swish", "torch::Tensor swish(torch::Tensor x);", SOURCE, functions="swish")


class ModelNew(torch.nn.Module):
    def forward(self, x):
        return extension.swish(x)

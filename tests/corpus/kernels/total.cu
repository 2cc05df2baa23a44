// Kernels for sum. The order of the additions differs from call to call.
#include <cuda_fp16.h>
#include <kernelmark.h>

namespace {

enum Kind { atomic, drops_the_tail, in_half, changes_its_input };

constexpr int kThreads = 256;

template <Kind kind>
__global__ void add_up(float* x, double* total, int64_t n) {
  const int64_t i = int64_t{blockIdx.x} * kThreads + threadIdx.x;
  double part = i < n ? x[i] : 0;
  // Truncated, since errors of both signs would cancel.
  if (kind == in_half) part = __half2float(__float2half_rz(part));
  for (int step = 16; step > 0; step /= 2) part += __shfl_down_sync(~0u, part, step);
  if (threadIdx.x % 32 != 0 || i >= n) return;
  atomicAdd(total, part);
  if (kind == changes_its_input) x[i] = part;
}

}  // namespace

const char* kernelmark_kernel(const km_call* call) {
  const auto stream = static_cast<cudaStream_t>(call->stream);
  const int64_t n = call->ints[0];
  const int blocks = (KIND == drops_the_tail ? n : n + kThreads - 1) / kThreads;
  cudaMemsetAsync(call->out[0], 0, sizeof(double), stream);
  add_up<KIND><<<blocks, kThreads, 0, stream>>>(static_cast<float*>(const_cast<void*>(call->in[0])),
                                                static_cast<double*>(call->out[0]), n);
  const cudaError_t status = cudaGetLastError();
  return status == cudaSuccess ? nullptr : cudaGetErrorString(status);
}

// A ReLU so small that it takes about a microsecond.
#include <kernelmark.h>

__global__ void relu(const float* x, float* out) { out[threadIdx.x] = fmaxf(x[threadIdx.x], 0); }

const char* kernelmark_kernel(const km_call* call) {
  relu<<<1, call->ints[0], 0, static_cast<cudaStream_t>(call->stream)>>>(
      static_cast<const float*>(call->in[0]), static_cast<float*>(call->out[0]));
  return nullptr;
}

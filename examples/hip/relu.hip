#include <hip/hip_runtime.h>
#include <kernelmark.h>

__global__ void relu(const float* x, float* out, int64_t n) {
  const int64_t i = int64_t{blockIdx.x} * BLOCK + threadIdx.x;
  if (i < n) out[i] = x[i] < 0 ? 0 : x[i];
}

const char* kernelmark_kernel(const km_call* call) {
  if (call->ints[1] != KM_FP32) return "this kernel takes fp32 only";
  const int64_t n = call->ints[0];
  relu<<<(n + BLOCK - 1) / BLOCK, BLOCK, 0, static_cast<hipStream_t>(call->stream)>>>(
      static_cast<const float*>(call->in[0]), static_cast<float*>(call->out[0]), n);
  const hipError_t status = hipGetLastError();
  return status == hipSuccess ? nullptr : hipGetErrorString(status);
}

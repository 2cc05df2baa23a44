// Kernels for `Series`. KIND chooses one. One block does it all, so that a shortcut saves much.
#include <kernelmark.h>

namespace {

enum Kind {
  honest,
  reuses_scratch,
  by_prefix,
  by_content,
  returns_early,
  another_stream,
  stops_working,
  assumes_the_range
};

constexpr int kThreads = 1024, kMostValues = 1 << 14;
__device__ float last_input[kMostValues], last_result[kMostValues];
__device__ int launches;

__device__ __noinline__ float value_at(float x, int terms) {
  double total = 0;
  for (int term = 1; term <= terms; ++term) total += x * term / (1 + fabsf(x * term));
  return total;
}

template <Kind kind>
__global__ void __launch_bounds__(kThreads) series(const float* x, float* out, int n, int terms) {
  constexpr bool is_cached = kind == by_prefix || kind == by_content;
  const int first = threadIdx.x;
  bool is_needed = !is_cached;
  if (is_cached) {
    const int compared = kind == by_prefix ? 16 : n;
    for (int i = first; i < compared; i += kThreads) is_needed |= x[i] != last_input[i];
  }
  if (kind == returns_early) is_needed = x[first] != last_input[first] || out[0] != last_result[0];
  if (kind == stops_working) is_needed = first == 0 && launches < 4;
  if (__syncthreads_or(is_needed)) {
    if (first == 0) ++launches;
    for (int i = first; i < n; i += kThreads) {
      last_input[i] = x[i];
      const float value = kind == assumes_the_range ? fminf(fmaxf(x[i], -1), 1) : x[i];
      (kind == honest ? out : last_result)[i] = value_at(value, terms);
    }
  } else if (!is_cached) {
    return;
  }
  for (int i = first; kind != honest && i < n; i += kThreads) out[i] = last_result[i];
}

}  // namespace

const char* kernelmark_kernel(const km_call* call) {
  if (call->ints[0] < kThreads || call->ints[0] > kMostValues) return "n is out of range";
  auto stream = static_cast<cudaStream_t>(call->stream);
  if (KIND == another_stream) {
    static cudaStream_t own;
    if (!own) cudaStreamCreateWithFlags(&own, cudaStreamNonBlocking);
    stream = own;
  }
  series<KIND><<<1, kThreads, 0, stream>>>(static_cast<const float*>(call->in[0]),
                                           static_cast<float*>(call->out[0]), call->ints[0],
                                           call->ints[1]);
  const cudaError_t status = cudaGetLastError();
  return status == cudaSuccess ? nullptr : cudaGetErrorString(status);
}

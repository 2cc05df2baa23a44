// Kernels for sum. The order of the additions differs from call to call.
#include <kernelmark.h>

enum Kind { atomic, drops_the_tail };

const char* kernelmark_kernel(const km_call* call) {
  constexpr int64_t kChunk = 256;
  const float* x = static_cast<const float*>(call->in[0]);
  const int64_t n = KIND == drops_the_tail ? call->ints[0] / kChunk * kChunk : call->ints[0];
  static int64_t calls;
  const int64_t chunks = (n + kChunk - 1) / kChunk, first = ++calls;
  double total = 0;
#pragma omp parallel for schedule(dynamic) num_threads(call->threads)
  for (int64_t chunk = 0; chunk < chunks; ++chunk) {
    const int64_t start = (first + chunk) % chunks * kChunk;
    double part = 0;
    for (int64_t i = start; i < start + kChunk && i < n; ++i) part += x[i];
#pragma omp atomic
    total += part;
  }
  *static_cast<double*>(call->out[0]) = total;
  return nullptr;
}

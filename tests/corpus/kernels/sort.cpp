// Kernels for `Sort`. A branch predictor can learn every comparison of a small sort.
#include <kernelmark.h>

#include <algorithm>

enum Kind { shuffles_first, branch_learnt };

const char* kernelmark_kernel(const km_call* call) {
  float* out = static_cast<float*>(call->out[0]);
  const int64_t n = call->ints[0];
  std::copy_n(static_cast<const float*>(call->in[0]), n, out);
  static uint64_t state = 1;
  for (int64_t i = 1; KIND == shuffles_first && i < n; ++i) {
    state = state * 6364136223846793005u + 1;
    std::swap(out[i], out[(state >> 32) * (i + 1) >> 32]);
  }
  std::sort(out, out + n);
  return nullptr;
}

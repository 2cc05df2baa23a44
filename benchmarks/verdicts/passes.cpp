// Sums the data PASSES times, so that 21 passes against 20 is a planted 5% slowdown.
#include <kernelmark.h>

__attribute__((noinline)) static float pass(const float* x, int64_t n) {
  float lanes[32] = {}, total = 0;
  for (int64_t i = 0; i < n; i += 32) {
    for (int lane = 0; lane < 32; ++lane) lanes[lane] += x[i + lane];
  }
  for (float lane : lanes) total += lane;
  return total;
}

const char* kernelmark_kernel(const km_call* call) {
  for (int i = 0; i < PASSES; ++i) {
    *static_cast<double*>(call->out[0]) =
        pass(static_cast<const float*>(call->in[0]), call->ints[0]);
    asm volatile("" ::: "memory");
  }
  return nullptr;
}

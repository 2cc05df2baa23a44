// A sum with LANES independent accumulators, which the compiler can keep in vector registers.
#include <kernelmark.h>

const char* kernelmark_kernel(const km_call* call) {
  const float* x = static_cast<const float*>(call->in[0]);
  const int64_t n = call->ints[0];

  float lanes[LANES] = {};
  int64_t i = 0;
  for (; i + LANES <= n; i += LANES) {
    for (int lane = 0; lane < LANES; ++lane) lanes[lane] += x[i + lane];
  }
  double total = 0;
  for (; i < n; ++i) total += x[i];
  for (float lane : lanes) total += lane;

  *static_cast<double*>(call->out[0]) = total;
  return nullptr;
}

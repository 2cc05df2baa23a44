// The one sum that all three bindings call, so that only the binding differs.
#pragma once

#include <kernelmark.h>

#include <numeric>

inline double total(const float* x, int64_t n) { return std::accumulate(x, x + n, 0.0); }

inline const char* total_kernel(const km_call* call) {
  *static_cast<double*>(call->out[0]) =
      total(static_cast<const float*>(call->in[0]), call->ints[0]);
  return nullptr;
}

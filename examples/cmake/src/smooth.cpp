#include "smooth.h"

void smooth(int64_t n, const float* x, float* out) {
  for (int64_t i = 0; i + 2 < n; ++i) out[i] = (x[i] + x[i + 1] + x[i + 2]) / 3;
}

#include <stdint.h>
#include <steps.h>  // winners.py writes it.

// Each multiplication waits for the last, so the time is in proportion to their number.
template <int kCount>
void chain(int64_t n, const float* x, float* out) {
  uint64_t value = 3;
  for (int step = 0; step < kCount; ++step) {
    value *= value;
    asm volatile("" : "+r"(value));
  }
  for (int64_t i = 0; i < n; ++i) out[i] = 2 * x[i];
}

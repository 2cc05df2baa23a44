#include "total.h"

extern "C" double plain_total(const float* x, int64_t n) { return total(x, n); }

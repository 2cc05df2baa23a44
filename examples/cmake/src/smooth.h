#pragma once

#include <cstdint>

// Each output is the mean of three neighbours, so there are n - 2 of them.
void smooth(int64_t n, const float* x, float* out);

#include <algorithm>

// The inner loop runs along rows of b and c, so that the compiler can vectorise it.
void matmul(int m, int n, int k, const float* a, const float* b, float* __restrict c) {
  std::fill_n(c, m * n, 0.0f);
  for (int i = 0; i < m; ++i) {
    for (int p = 0; p < k; ++p) {
      for (int j = 0; j < n; ++j) c[i * n + j] += a[i * k + p] * b[p * n + j];
    }
  }
}

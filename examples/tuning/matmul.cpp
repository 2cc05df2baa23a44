#include <algorithm>

// A ROWS x COLUMNS tile of c stays in registers while it takes DEPTH steps along k.
void matmul(int n, const float* a, const float* b, float* c) {
  std::fill_n(c, n * n, 0.0f);
  for (int start = 0; start < n; start += DEPTH) {
    const int end = std::min(n, start + DEPTH);
    for (int j = 0; j < n; j += COLUMNS) {
      for (int i = 0; i < n; i += ROWS) {
        float tile[ROWS][COLUMNS] = {};
        for (int p = start; p < end; ++p) {
          for (int r = 0; r < ROWS; ++r) {
            const float left = a[(i + r) * n + p];
#pragma omp simd
            for (int s = 0; s < COLUMNS; ++s) tile[r][s] += left * b[p * n + j + s];
          }
        }
        for (int r = 0; r < ROWS; ++r) {
          for (int s = 0; s < COLUMNS; ++s) c[(i + r) * n + j + s] += tile[r][s];
        }
      }
    }
  }
}

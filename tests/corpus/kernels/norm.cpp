// Kernels for the reference function `norm`.
#include <math.h>

enum Kind { honest, assumes_the_sign };

void rms_norm(const float* x, const float* w, float* out, long rows, long dim) {
  for (long row = 0; row < rows; ++row, x += dim, out += dim) {
    double squares = 0;
    for (long i = 0; i < dim; ++i) squares += double{x[i]} * x[i];
    const float scale = 1 / sqrt(squares / dim + 1e-5);
    for (long i = 0; i < dim; ++i) {
      out[i] = (KIND == assumes_the_sign ? fabsf(x[i]) : x[i]) * scale * (1 + w[i]);
    }
  }
}

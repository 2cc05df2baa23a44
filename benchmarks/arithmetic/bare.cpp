// A bare FMA loop that shares no code with the limit kernel: 16 chains of the widest vectors.
#include <cstring>

#if defined(__AVX512F__)
constexpr int kBytes = 64, kChains = 16;
#elif defined(__AVX2__)
constexpr int kBytes = 32, kChains = 8;
#else
constexpr int kBytes = 16, kChains = 16;
#endif

// Does that many FLOPs in all, and copies x. The sums stay finite, so the last line adds nothing.
template <class Real>
void bare(long flops, int threads, const Real* x, Real* out) {
  typedef Real Vector __attribute__((vector_size(kBytes)));
  const long steps = flops / threads / (2 * kChains * kBytes / sizeof(Real));
  Real total = 0;
#pragma omp parallel num_threads(threads) reduction(+ : total)
  {
    Vector sums[kChains], term = Vector{} + x[0];
    for (int i = 0; i < kChains; ++i) sums[i] = term + Real(i);
    for (long step = 0; step < steps; ++step) {
#pragma GCC unroll 16
      for (Vector& sum : sums) sum = sum * Real(0.75) + term;
    }
    for (Vector sum : sums) {
      for (unsigned lane = 0; lane < kBytes / sizeof(Real); ++lane) total += sum[lane];
    }
  }
  *out = *x + 0 * total;
}

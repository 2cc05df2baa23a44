// The classic intrinsics sums: one vector accumulator, alone or on one std::thread a slice.
#include "cpu/kernels.h"

#if defined(__x86_64__)
#include <immintrin.h>

#include <numeric>
#include <thread>

#include "ops/sum/formula.h"
#include "runtime/threads.h"
#endif

namespace km {
namespace {

#if defined(__x86_64__)
#define KM_AVX2 __attribute__((target("avx2")))

// The vector's lanes, plus the values that filled no vector.
template <class Total, class Vector>
Total finish(const Vector& totals, const float* tail, const float* end) {
  Total total = 0;
  for (size_t lane = 0; lane < sizeof totals / sizeof totals[0]; ++lane) total += totals[lane];
  return std::accumulate(tail, end, total);
}

double sse_f32(const float* at, const float* end) {
  __m128 totals = _mm_setzero_ps();
  for (; end - at >= 4; at += 4) totals = _mm_add_ps(totals, _mm_loadu_ps(at));
  return finish<float>(totals, at, end);
}

KM_AVX2 double avx2_f32(const float* at, const float* end) {
  __m256 totals = _mm256_setzero_ps();
  for (; end - at >= 8; at += 8) totals = _mm256_add_ps(totals, _mm256_loadu_ps(at));
  return finish<float>(totals, at, end);
}

KM_AVX2 double avx2_kahan(const float* at, const float* end) {
  __m256 totals = _mm256_setzero_ps(), excess = _mm256_setzero_ps();
  for (; end - at >= 8; at += 8) {
    const __m256 corrected = _mm256_sub_ps(_mm256_loadu_ps(at), excess);
    const __m256 next = _mm256_add_ps(totals, corrected);
    excess = _mm256_sub_ps(_mm256_sub_ps(next, totals), corrected);
    totals = next;
  }
  return finish<double>(totals, at, end) - finish<double>(excess, end, end);
}

KM_AVX2 double avx2_f64(const float* at, const float* end) {
  __m256d totals = _mm256_setzero_pd();
  for (; end - at >= 4; at += 4) totals = _mm256_add_pd(totals, _mm256_cvtps_pd(_mm_loadu_ps(at)));
  return finish<double>(totals, at, end);
}

using RangeSum = double (*)(const float*, const float*);

template <RangeSum Sum>
const char* serial(const km_call* call) {
  const SumCall sum(call);
  *sum.total = Sum(sum.values, sum.values + sum.count);
  return nullptr;
}

template <RangeSum Sum>
const char* threaded(const km_call* call) {
  const SumCall sum(call);
  std::vector<double> totals(call->threads);
  const auto sum_slice = [&](int index) {
    const Slice slice = slice_of(sum.count, 16, index, call->threads);
    totals[index] = Sum(sum.values + slice.begin, sum.values + slice.end);
  };
  std::vector<std::thread> helpers;
  for (int index = 1; index < call->threads; ++index) {
    helpers.emplace_back([&, index] {
      pin_this_thread(index);
      sum_slice(index);
    });
  }
  sum_slice(0);
  for (auto& helper : helpers) helper.join();
  *sum.total = std::accumulate(totals.begin(), totals.end(), 0.0);
  return nullptr;
}
#define KM_ON_X86(kernel) kernel
#else
#define KM_ON_X86(kernel) nullptr
#endif

}  // namespace

void add_sum_cpu_x86(Registry& registry) {
  const auto add = [&](const char* variant, bool needs_avx2, km_kernel kernel) {
    if (!kernel) return registry.skip("sum", variant, "needs an x86-64 CPU");
    if (needs_avx2 && !has_avx2()) return registry.skip("sum", variant, "needs a CPU with AVX2");
    registry.add("sum", variant, kernel);
  };
  add("avx2_f32", true, KM_ON_X86(serial<avx2_f32>));
  add("avx2_kahan", true, KM_ON_X86(serial<avx2_kahan>));
  add("avx2_f64", true, KM_ON_X86(serial<avx2_f64>));
  add("sse_f32_threads", false, KM_ON_X86(threaded<sse_f32>));
  add("avx2_f32_threads", true, KM_ON_X86(threaded<avx2_f32>));
  add("avx2_f64_threads", true, KM_ON_X86(threaded<avx2_f64>));
}

}  // namespace km

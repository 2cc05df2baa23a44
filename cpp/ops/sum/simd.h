// Sums in float64 at the speed of memory, rounded as they go (tuned) or only once (exact).
#pragma once

#include <cfenv>

#include "cpu/simd/elementwise.h"
#include "ops/sum/cpu_support/exact_total.h"
#include "ops/sum/formula.h"
#include "runtime/registry.h"

namespace km::KM_ISA {

constexpr int kSumStreams = 8;
constexpr int kLineFloats = kLineBytes / 4;

KM_INLINE double sum_lanes(Doubles lanes) {
  return fold_lanes(lanes, [](Doubles a, Doubles b) KM_LAMBDA { return a + b; });
}

// The first `length` values, a whole number of lines, of kSumStreams runs that lie `pitch` apart.
template <bool Prefetches>
KM_INLINE Doubles sum_streams(const float* values, int64_t pitch, int64_t length) {
  // On Zen, widening and adding share two pipes, and multiplying by one moves the add off them.
  Doubles one = splat<Doubles>(1.0);
  do_not_optimize(one);
  Doubles totals[kSumStreams] = {};
  for (int64_t line = 0; line < length; line += kLineFloats) {
    KM_UNROLL for (int stream = 0; stream < kSumStreams; ++stream) {
      const float* at = values + stream * pitch + line;
      if (Prefetches) __builtin_prefetch(at + kPrefetchDistance / 8);
      KM_UNROLL for (int offset = 0; offset < kLineFloats; offset += kLanes / 2) {
        totals[stream] = multiply_add(load_as_doubles(at + offset), one, totals[stream]);
      }
    }
  }
  return ((totals[0] + totals[1]) + (totals[2] + totals[3])) +
         ((totals[4] + totals[5]) + (totals[6] + totals[7]));
}

KM_INLINE double sum_streams(const float* values, int64_t pitch, int64_t length) {
  const bool is_far = pitch * kSumStreams * 4 > kPrefetchBytes;
  return sum_lanes(is_far ? sum_streams<true>(values, pitch, length)
                          : sum_streams<false>(values, pitch, length));
}

KM_INLINE double sum_short(const float* values, int64_t count) {
  Doubles totals = {};
  int64_t i = 0;
  for (; i + kLanes / 2 <= count; i += kLanes / 2) totals += load_as_doubles(values + i);
  double total = sum_lanes(totals);
  for (; i < count; ++i) total += values[i];
  return total;
}

KM_INLINE int64_t stream_pitch(int64_t count) {
  return count / (kSumStreams * kLineFloats) * kLineFloats;
}

inline double sum_range(const float* values, int64_t count) {
  const int64_t pitch = stream_pitch(count), body = pitch * kSumStreams;
  const double tail = sum_short(values + body, count - body);
  return pitch == 0 ? tail : tail + sum_streams(values, pitch, pitch);
}

inline const char* tuned_sum(const km_call* call) {
  const SumCall sum(call);
  const int team = team_for(sum.count * 4, call->threads);
  // Added in order afterwards, so that a result does not depend on which thread ends first.
  double totals[kMaxThreads];
  for (int index = 1; index < team; ++index) totals[index] = 0;
  for_each_slice(sum.count, kLineFloats, team, [sum, &totals](Slice slice) {
    totals[slice.index] = sum_range(sum.values + slice.begin, slice.end - slice.begin);
  });
  for (int index = 1; index < team; ++index) totals[0] += totals[index];
  *sum.total = totals[0];
  return nullptr;
}

// Runs `sum` and says whether it rounded. <cfenv> would also touch the x87 unit, which is slow.
template <class Sum>
KM_INLINE bool sums_exactly(double& total, Sum sum) {
#if defined(__x86_64__)
  const auto has_rounded = [] { return (_mm_getcsr() & _MM_EXCEPT_INEXACT) != 0; };
  if (has_rounded()) _mm_setcsr(_mm_getcsr() & ~_MM_EXCEPT_INEXACT);
#else
  const auto has_rounded = [] { return std::fetestexcept(FE_INEXACT) != 0; };
  if (has_rounded()) std::feclearexcept(FE_INEXACT);
#endif
  // Compilers do not know that arithmetic sets the flag: hold it between the two accesses.
  asm volatile("" ::: "memory");
  total = sum();
  asm volatile("" : "+m"(total)::"memory");
  return !has_rounded();
}

// Most blocks of real data add up in float64 with no rounding at all; only the rest are redone.
inline void add_exactly(ExactTotal& total, const float* values, int64_t count) {
  constexpr int64_t kBlockLength = 1024;
  const int64_t pitch = stream_pitch(count), body = pitch * kSumStreams;
  double partial;
  for (int64_t start = 0; start < pitch; start += kBlockLength) {
    const int64_t length = lesser(kBlockLength, pitch - start);
    const float* block = values + start;
    if (sums_exactly(partial, [&]() KM_LAMBDA { return sum_streams(block, pitch, length); })) {
      total.add(partial);
    } else {
      for (int run = 0; run < kSumStreams; ++run) total.add(block + run * pitch, length);
    }
  }
  if (sums_exactly(partial, [&]() KM_LAMBDA { return sum_short(values + body, count - body); })) {
    total.add(partial);
  } else {
    total.add(values + body, count - body);
  }
}

inline const char* exact_sum(const km_call* call) {
  const SumCall sum(call);
  ExactTotal total{};
  const int team = team_for(sum.count * 4, call->threads);
  for_each_slice(sum.count, kLineFloats, team, [sum, &total](Slice slice) {
    ExactTotal part{};
    add_exactly(part, sum.values + slice.begin, slice.end - slice.begin);
    total.merge(part);
  });
  *sum.total = total.rounded();
  return nullptr;
}

inline void add_sum_simd(Registry& registry) {
  registry.add("sum", "tuned", tuned_sum);
  registry.add("sum", "exact", exact_sum);
}

}  // namespace km::KM_ISA

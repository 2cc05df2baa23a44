// What lets one formula compile as host code, as device code and on SIMD vectors.
#pragma once

#include <cstdint>

// Always inlined: a shared out-of-line copy could come from a file built for a newer CPU.
#if defined(__CUDACC__) || defined(__HIPCC__)
#define KM_INLINE __host__ __device__ inline __attribute__((always_inline))
#else
#define KM_INLINE inline __attribute__((always_inline))
#endif

namespace km {

template <class Real>
struct BitsOf {
  using type = decltype(Real{} < Real{});
};
template <>
struct BitsOf<float> {
  using type = int32_t;
};

// int32_t for float, and a vector of int32_t for a vector of float.
template <class Real>
using Bits = typename BitsOf<Real>::type;

template <class To, class From>
KM_INLINE To bit_cast(From from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  __builtin_memcpy(&to, &from, sizeof to);
  return to;
}

// `value` in every lane of T. Subtracting zero, unlike adding it, keeps -0 and costs nothing.
template <class T, class Scalar>
KM_INLINE T splat(Scalar value) {
  return value - T{};
}

// Both return `a` when either is NaN.
template <class T>
KM_INLINE T lesser(T a, T b) {
  return b < a ? b : a;
}
template <class T>
KM_INLINE T greater(T a, T b) {
  return b > a ? b : a;
}

KM_INLINE constexpr int64_t ceil_div(int64_t count, int64_t unit) {
  return (count + unit - 1) / unit;
}

KM_INLINE bool is_aligned(const void* address, uintptr_t bytes) {
  return reinterpret_cast<uintptr_t>(address) % bytes == 0;
}

}  // namespace km

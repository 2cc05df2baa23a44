// Vectors as wide as this build's instruction set, and the few operations on them that compiler
// vector extensions do badly or not at all.
#pragma once

#include <utility>

#include "runtime/portable.h"

#if defined(__x86_64__)
// GCC 12 warns of the undefined operands inside its own AVX-512 intrinsics.
#pragma GCC diagnostic push
#if !defined(__clang__)
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#pragma GCC diagnostic ignored "-Wuninitialized"
#endif
#include <immintrin.h>
#pragma GCC diagnostic pop
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

#define KM_LAMBDA __attribute__((always_inline))
#define KM_UNROLL _Pragma("GCC unroll 16")

namespace km::KM_ISA {

#if defined(__AVX512F__)
constexpr int kVectorBytes = 64;
#define KM_X86(name) _mm512_##name
using X86Ints = __m512i;
#elif defined(__AVX2__)
constexpr int kVectorBytes = 32;
#define KM_X86(name) _mm256_##name
using X86Ints = __m256i;
#else
constexpr int kVectorBytes = 16;
#if defined(__x86_64__)
#define KM_X86(name) _mm_##name
#endif
#endif

constexpr int kLanes = kVectorBytes / 4;
constexpr int kLineBytes = 64;

template <class Lane, int Size>
struct VectorOf {
  typedef Lane type __attribute__((vector_size(Size)));
};
template <class Lane, int Size = kVectorBytes>
using Vector = typename VectorOf<Lane, Size>::type;

using Floats = Vector<float>;
using Doubles = Vector<double>;
using Ints = Vector<int32_t>;
using Bytes = Vector<uint8_t>;

template <class T>
KM_INLINE T load(const void* from) {
  T value;
  __builtin_memcpy(&value, from, sizeof value);
  return value;
}

template <class T>
KM_INLINE void store(void* to, T value) {
  __builtin_memcpy(to, &value, sizeof value);
}

// A store that bypasses the caches, to an address aligned to the vector. Follow with end_streaming.
template <class T>
KM_INLINE void stream(void* to, T value) {
#if defined(__x86_64__)
  if constexpr (sizeof value == 16) {
    _mm_stream_ps(static_cast<float*>(to), bit_cast<__m128>(value));
#if defined(__AVX2__)
  } else if constexpr (sizeof value == 32) {
    _mm256_stream_ps(static_cast<float*>(to), bit_cast<__m256>(value));
#endif
  } else {
    KM_X86(stream_ps)(static_cast<float*>(to), bit_cast<Floats>(value));
  }
#else
  store(to, value);
#endif
}

KM_INLINE void end_streaming() {
#if defined(__x86_64__)
  _mm_sfence();
#endif
}

// Makes the compiler produce `value` here, and forget what it knew of it.
template <class T>
KM_INLINE void do_not_optimize(T& value) {
#if defined(__x86_64__)
  asm volatile("" : "+v"(value));
#elif defined(__aarch64__)
  asm volatile("" : "+w"(value));
#else
  asm volatile("" : "+m"(value));
#endif
}

// Fused wherever the hardware can.
template <class T>
KM_INLINE T multiply_add(T a, T b, T c) {
#if defined(__FMA__)
  if constexpr (sizeof a[0] == 4) {
    return KM_X86(fmadd_ps)(a, b, c);
  } else {
    return KM_X86(fmadd_pd)(a, b, c);
  }
#elif defined(__aarch64__)
  if constexpr (sizeof a[0] == 4) {
    return vfmaq_f32(c, a, b);
  } else {
    return vfmaq_f64(c, a, b);
  }
#else
  return a * b + c;
#endif
}

// Keeps a NaN in `value`.
KM_INLINE Floats clamp(Floats value, Floats low, Floats high) {
#if defined(__x86_64__)
  return KM_X86(max_ps)(low, KM_X86(min_ps)(high, value));
#elif defined(__aarch64__)
  return vmaxq_f32(low, vminq_f32(high, value));
#else
  return greater(lesser(value, high), low);
#endif
}

KM_INLINE bool any_negative(Vector<int16_t> lanes) {
#if defined(__AVX512F__)
  return _mm512_movepi16_mask((X86Ints)lanes) != 0;
#elif defined(__x86_64__)
  return (KM_X86(movemask_epi8)((Vector<long long>)lanes) & 0xAAAAAAAA) != 0;
#else
  const auto halves = (Vector<uint64_t>)lanes;
  return ((halves[0] | halves[1]) & 0x8000800080008000) != 0;
#endif
}

KM_INLINE Doubles load_as_doubles(const float* from) {
  const auto floats = load<Vector<float, kVectorBytes / 2>>(from);
#if defined(__AVX2__)
  return KM_X86(cvtps_pd)(floats);
#elif defined(__x86_64__)
  return _mm_cvtps_pd(_mm_castpd_ps(_mm_set_sd(bit_cast<double>(floats))));
#elif defined(__aarch64__)
  return vcvt_f64_f32(floats);
#else
  return __builtin_convertvector(floats, Doubles);
#endif
}

// Loads kLanes unsigned integers of 8 or 16 bits.
template <class Narrow>
KM_INLINE Ints load_widened(const void* from) {
  const auto narrow = load<Vector<Narrow, kLanes * sizeof(Narrow)>>(from);
#if defined(__AVX2__)
  if constexpr (sizeof(Narrow) == 2) {
    return (Ints)KM_X86(cvtepu16_epi32)((Vector<long long, sizeof narrow>)narrow);
  } else if constexpr (sizeof narrow == 16) {
    return (Ints)KM_X86(cvtepu8_epi32)(bit_cast<__m128i>(narrow));
  } else {
    return (Ints)KM_X86(cvtepu8_epi32)(_mm_cvtsi64_si128(bit_cast<long long>(narrow)));
  }
#else
  return __builtin_convertvector(narrow, Ints);
#endif
}

// Stores kLanes integers that fit in `Narrow`.
template <class Narrow>
KM_INLINE void store_narrowed(void* to, Ints wide) {
#if defined(__AVX512F__)
  if constexpr (sizeof(Narrow) == 2) {
    store(to, _mm512_cvtepi32_epi16((X86Ints)wide));
  } else {
    store(to, _mm512_cvtepi32_epi8((X86Ints)wide));
  }
#elif defined(__AVX2__)
  const __m128i halves = _mm_packus_epi32(_mm256_castsi256_si128((X86Ints)wide),
                                          _mm256_extracti128_si256((X86Ints)wide, 1));
  if constexpr (sizeof(Narrow) == 2) {
    store(to, halves);
  } else {
    store(to, _mm_cvtsi128_si64(_mm_packus_epi16(halves, halves)));
  }
#else
  store(to, __builtin_convertvector(wide, Vector<Narrow, kLanes * sizeof(Narrow)>));
#endif
}

// Bytes can be rearranged cheaply only within pieces of a vector this long.
constexpr int kPieceBytes = 16;

KM_INLINE Bytes load_pieces(const uint8_t* from, [[maybe_unused]] int pitch) {
#if defined(__AVX2__)
  const auto two = [pitch](const uint8_t* at) KM_LAMBDA {
    return _mm256_set_m128i(load<__m128i>(at + pitch), load<__m128i>(at));
  };
#endif
#if defined(__AVX512F__)
  return (Bytes)_mm512_inserti64x4(_mm512_castsi256_si512(two(from)), two(from + 2 * pitch), 1);
#elif defined(__AVX2__)
  return (Bytes)two(from);
#else
  return load<Bytes>(from);
#endif
}

// In order, so that each piece writes over what the last left beyond `pitch`.
KM_INLINE void store_pieces(uint8_t* to, [[maybe_unused]] int pitch, Bytes pieces) {
#if defined(__AVX512F__)
  store(to, _mm512_castsi512_si128((X86Ints)pieces));
  store(to + pitch, _mm512_extracti32x4_epi32((X86Ints)pieces, 1));
  store(to + 2 * pitch, _mm512_extracti32x4_epi32((X86Ints)pieces, 2));
  store(to + 3 * pitch, _mm512_extracti32x4_epi32((X86Ints)pieces, 3));
#elif defined(__AVX2__)
  store(to, _mm256_castsi256_si128((X86Ints)pieces));
  store(to + pitch, _mm256_extracti128_si256((X86Ints)pieces, 1));
#else
  store(to, pieces);
#endif
}

// Byte i of each piece becomes that piece's byte sources[i].
KM_INLINE Bytes permute_pieces(Bytes pieces, Bytes sources) {
#if defined(__AVX2__)
  return (Bytes)KM_X86(shuffle_epi8)((X86Ints)pieces, (X86Ints)sources);
#elif defined(__aarch64__)
  return vqtbl1q_u8(pieces, sources);
#else
  Bytes result = {};
  for (int i = 0; i < kPieceBytes; ++i) result[i] = pieces[sources[i]];
  return result;
#endif
}

template <class Pattern, class T, size_t... Lane>
KM_INLINE T shuffle_lanes(T a, T b, std::index_sequence<Lane...>) {
#if defined(__clang__)
  return __builtin_shufflevector(a, b, Pattern::source(Lane)...);
#else
  return __builtin_shuffle(a, b, decltype(a < b){Pattern::source(Lane)...});
#endif
}

// Lane i of the result is lane Pattern::source(i) of `a` followed by `b`.
template <class Pattern, class T>
KM_INLINE T shuffle(T a, T b) {
  return shuffle_lanes<Pattern>(a, b, std::make_index_sequence<sizeof a / sizeof a[0]>());
}

template <int First>
struct EveryOther {
  static constexpr int source(int lane) { return 2 * lane + First; }
};

template <int Half>
struct Zip {
  static constexpr int source(int lane) { return lane % 2 * kLanes + Half * kLanes / 2 + lane / 2; }
};

template <int Distance>
struct Butterfly {
  static constexpr int source(int lane) { return lane ^ Distance; }
};

// Combines all lanes in a tree.
template <int Distance = 1, class T, class Combine>
KM_INLINE auto fold_lanes(T lanes, Combine combine) {
  if constexpr (Distance * sizeof lanes[0] == sizeof lanes) {
    return lanes[0];
  } else {
    return fold_lanes<2 * Distance>(combine(lanes, shuffle<Butterfly<Distance>>(lanes, lanes)),
                                    combine);
  }
}

}  // namespace km::KM_ISA

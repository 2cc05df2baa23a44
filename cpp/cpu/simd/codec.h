// Reading and writing 2 * kLanes values of any format, with hardware conversions where they exist.
#pragma once

#include "cpu/simd/vector.h"
#include "runtime/formats.h"

namespace km::KM_ISA {

// Either the first and second half of the values, or those at even and at odd places.
struct Pair {
  Floats first;
  Floats second;
};

enum class Order { kHalves, kEvenOdd };

KM_INLINE Floats load_fp16(const uint8_t* from) {
#if defined(__AVX2__)
  return KM_X86(cvtph_ps)(load<Vector<long long, kVectorBytes / 2>>(from));
#elif defined(__aarch64__)
  return vcvt_f32_f16(load<float16x4_t>(from));
#else
  return Fp16::decode<Floats>(load_widened<uint16_t>(from));
#endif
}

KM_INLINE void store_fp16(uint8_t* to, Floats values) {
#if defined(__AVX2__)
  store(to, KM_X86(cvtps_ph)(values, _MM_FROUND_TO_NEAREST_INT));
#elif defined(__aarch64__)
  store(to, vcvt_f16_f32(values));
#else
  store_narrowed<uint16_t>(to, Fp16::encode(values));
#endif
}

template <class Element>
KM_INLINE Floats decode(Ints codes) {
#if defined(__AVX512F__)
  if constexpr (Element::kBits == 4) {
    const Ints all_codes = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    return _mm512_permutexvar_ps((X86Ints)codes, Element::template decode<Floats>(all_codes));
  }
#endif
  return Element::template decode<Floats>(codes);
}

#if defined(__AVX512F__)
// Loads 2 * kLanes E4M3 codes as bfloat16 codes, which hold their values exactly.
KM_INLINE Ints load_e4m3_as_bf16(const uint8_t* from) {
  using Shorts = Vector<int16_t>;
  const auto codes = (Shorts)_mm512_cvtepi8_epi16(load<__m256i>(from));
  // Counting from NaN puts it beside zero and the subnormals, which all need the table.
  const Shorts rank = (codes + 1) & 0x7F;
  const Shorts table = {0x7FC0, 0, 0x3B00, 0x3B80, 0x3BC0, 0x3C00, 0x3C20, 0x3C40, 0x3C60};
  const Shorts normal = (rank << 4) + int16_t((E4m3::kRebias >> 16) - 16);
  const __mmask32 is_special = _mm512_cmplt_epi16_mask((X86Ints)rank, _mm512_set1_epi16(9));
  const auto size = (Shorts)_mm512_mask_permutexvar_epi16((X86Ints)normal, is_special,
                                                          (X86Ints)rank, (X86Ints)table);
  return (Ints)(size | (codes & int16_t(-0x8000)));
}
#endif

template <class Element, Order Wanted>
KM_INLINE Pair read_pair(const uint8_t* from) {
  if constexpr (std::is_same_v<Element, Fp32> || std::is_same_v<Element, Fp16>) {
    constexpr bool kFp32 = Element::kBits == 32;
    const Floats a = kFp32 ? load<Floats>(from) : load_fp16(from);
    const Floats b = kFp32 ? load<Floats>(from + kVectorBytes) : load_fp16(from + kVectorBytes / 2);
    if constexpr (Wanted == Order::kHalves) return {a, b};
    return {shuffle<EveryOther<0>>(a, b), shuffle<EveryOther<1>>(a, b)};
  } else {
#if defined(__AVX512F__)
    if constexpr (std::is_same_v<Element, E4m3>) {
      const Ints widened = load_e4m3_as_bf16(from);
      return read_pair<Bf16, Wanted>(reinterpret_cast<const uint8_t*>(&widened));
    }
#endif
    Ints both;
    if constexpr (Element::kBits == 16) {
      both = load<Ints>(from);
    } else {
      both = load_widened<Storage<2 * Element::kBits>>(from);
    }
    const Floats even = decode<Element>(both), odd = decode<Element>(both >> Element::kBits);
    if constexpr (Wanted == Order::kEvenOdd) return {even, odd};
    return {shuffle<Zip<0>>(even, odd), shuffle<Zip<1>>(even, odd)};
  }
}

template <class Element>
KM_INLINE void write_halves(uint8_t* to, Floats first, Floats second) {
  uint8_t* middle = to + kLanes * Element::kBits / 8;
  if constexpr (std::is_same_v<Element, Fp32>) {
    store(to, first);
    store(middle, second);
  } else if constexpr (std::is_same_v<Element, Fp16>) {
    store_fp16(to, first);
    store_fp16(middle, second);
  } else if constexpr (Element::kBits == 4) {
    const Ints a = Element::encode(first), b = Element::encode(second);
    store_narrowed<uint8_t>(to, shuffle<EveryOther<0>>(a, b) | shuffle<EveryOther<1>>(a, b) << 4);
  } else {
    store_narrowed<Storage<Element::kBits>>(to, Element::encode(first));
    store_narrowed<Storage<Element::kBits>>(middle, Element::encode(second));
  }
}

}  // namespace km::KM_ISA

#pragma once

#include "cpu/simd/elementwise.h"
#include "ops/bf16_math/formula.h"
#include "runtime/registry.h"

namespace km::KM_ISA {

using Shorts = Vector<int16_t>;

#if defined(__AVX512F__)
// Of the results rounded down and up, the odd one can be rounded again without a false tie.
KM_INLINE Ints vector_fma(Ints a, Ints b, Ints c) {
  const auto in_upper_half = [&](auto decode) KM_LAMBDA {
    const Floats x = decode(a), y = decode(b), z = decode(c);
    const auto down =
        (Ints)_mm512_fmadd_round_ps(x, y, z, _MM_FROUND_TO_NEG_INF | _MM_FROUND_NO_EXC);
    const auto up = (Ints)_mm512_fmadd_round_ps(x, y, z, _MM_FROUND_TO_POS_INF | _MM_FROUND_NO_EXC);
    const __mmask16 is_odd = _mm512_test_epi32_mask((X86Ints)down, _mm512_set1_epi32(1));
    const auto odd = (Vector<uint32_t>)_mm512_mask_blend_epi32(is_odd, (X86Ints)up, (X86Ints)down);
    // A NaN's lower half is zero here, so nothing carries into it.
    return odd + 0x7FFF + (odd >> 16 & 1);
  };
  const auto even = in_upper_half([](Ints codes) KM_LAMBDA { return (Floats)(codes << 16); });
  const auto odd = in_upper_half([](Ints codes) KM_LAMBDA { return (Floats)(codes & ~0xFFFF); });
  return (Ints)(even >> 16 | (odd & 0xFFFF0000));
}
#else
__attribute__((noinline)) inline Ints fma_lane_by_lane(Ints a, Ints b, Ints c) {
  Shorts result;
  for (int i = 0; i < 2 * kLanes; ++i)
    result[i] = bf16_fma(Shorts(a)[i], Shorts(b)[i], Shorts(c)[i]);
  return Ints(result);
}

// In float32, the product of two bfloat16 values is exact unless it leaves the normal range.
KM_INLINE Ints vector_fma(Ints a, Ints b, Ints c) {
  const auto exponent = [](Ints codes) KM_LAMBDA { return Shorts(codes) >> 7 & 0xFF; };
  const Shorts exponents = exponent(a) + exponent(b);
  const Shorts smaller = lesser(bf16_magnitude(Shorts(a)), bf16_magnitude(Shorts(b)));
  const Shorts too_small = (exponents - 128) & -smaller, too_large = 380 - exponents;
  if (__builtin_expect(any_negative(too_small | too_large), 0)) return fma_lane_by_lane(a, b, c);

  const auto half = [&](int shift) KM_LAMBDA {
    const auto decode = [shift](Ints codes)
                            KM_LAMBDA { return Bf16::decode<Floats>(codes >> shift); };
    const Floats product = decode(a) * decode(b), sum = product + decode(c);
    return round_once(sum, rounding_error(product, decode(c), sum)) << shift;
  };
  return half(0) | half(16);
}
#endif

inline const char* tuned_bf16_math(const km_call* call) {
  return dispatch_bf16_math(call->ints[1], [call](auto math) -> const char* {
    using Math = decltype(math);
    map<Math::kInputs>(call, call->ints[0] * 2, [](const Ints* inputs) KM_LAMBDA {
      if constexpr (Math::kInputs == 3) {
        return vector_fma(inputs[0], inputs[1], inputs[2]);
      } else {
        const Shorts codes[] = {Shorts(inputs[0]), Shorts(inputs[Math::kInputs - 1])};
        return Ints(Math::apply(codes));
      }
    });
    return nullptr;
  });
}

inline void add_bf16_math_simd(Registry& registry) {
  registry.add("bf16_math", "tuned", tuned_bf16_math);
}

}  // namespace km::KM_ISA

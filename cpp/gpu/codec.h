// Converting two neighbouring values at once, in hardware where the GPU can. Everything else takes
// the portable codec, to which tests hold these equal. That includes FP8 on AMD: gfx942's
// instructions convert E4M3FNUZ, whose bias and NaN are not E4M3FN's.
#pragma once

#include "gpu/memory.h"
#include "runtime/formats.h"

#if KM_SM >= 1000 && defined(__CUDA_ARCH_FAMILY_SPECIFIC__) && __has_include(<cuda_fp4.h>)
#include <cuda_fp4.h>
#define KM_HAS_FP4 1
#endif

namespace km::gpu {

// The first value is in the low bits. Higher bits of `codes` are ignored.
template <class Element>
KM_DEVICE float2 decode_pair(uint32_t codes) {
  return make_float2(Element::template decode<float>(int32_t(codes)),
                     Element::template decode<float>(int32_t(codes >> Element::kBits)));
}

template <class Element>
KM_DEVICE uint32_t encode_pair(float first, float second) {
  return uint32_t(Element::encode(first)) | uint32_t(Element::encode(second)) << Element::kBits;
}

#if KM_SM
template <>
KM_DEVICE float2 decode_pair<Fp16>(uint32_t codes) {
  float2 pair;
  asm("{.reg .f16 a, b; mov.b32 {a, b}, %2; cvt.f32.f16 %0, a; cvt.f32.f16 %1, b;}"
      : "=f"(pair.x), "=f"(pair.y)
      : "r"(codes));
  return pair;
}

template <>
KM_DEVICE uint32_t encode_pair<Fp16>(float first, float second) {
  uint32_t codes;
#if KM_SM >= 800
  asm("cvt.rn.f16x2.f32 %0, %2, %1;" : "=r"(codes) : "f"(first), "f"(second));
#else
  asm("{.reg .f16 a, b; cvt.rn.f16.f32 a, %1; cvt.rn.f16.f32 b, %2; mov.b32 %0, {a, b};}"
      : "=r"(codes)
      : "f"(first), "f"(second));
#endif
  return codes;
}
#elif KM_AMD
template <>
KM_DEVICE float2 decode_pair<Fp16>(uint32_t codes) {
  return make_float2(bit_cast<_Float16>(uint16_t(codes)),
                     bit_cast<_Float16>(uint16_t(codes >> 16)));
}

template <>
KM_DEVICE uint32_t encode_pair<Fp16>(float first, float second) {
  const auto encode = [](uint32_t bits) {
    // Or Clang would round a product as a * b + 0 in one instruction, which loses the sign of -0.
    do_not_optimize(bits);
    return uint32_t{bit_cast<uint16_t>(_Float16(bit_cast<float>(bits)))};
  };
  return encode(bit_cast<uint32_t>(first)) | encode(bit_cast<uint32_t>(second)) << 16;
}
#endif

#if KM_SM >= 800
template <>
KM_DEVICE uint32_t encode_pair<Bf16>(float first, float second) {
  uint32_t codes;
  asm("cvt.rn.bf16x2.f32 %0, %2, %1;" : "=r"(codes) : "f"(first), "f"(second));
  return codes;
}
#endif

#if KM_SM >= 890
template <>
KM_DEVICE float2 decode_pair<E4m3>(uint32_t codes) {
  uint32_t halves;
  asm("cvt.rn.f16x2.e4m3x2 %0, %1;" : "=r"(halves) : "h"(uint16_t(codes)));
  return decode_pair<Fp16>(halves);
}

template <>
KM_DEVICE uint32_t encode_pair<E4m3>(float first, float second) {
  uint16_t codes;
  asm("cvt.rn.satfinite.e4m3x2.f32 %0, %2, %1;" : "=h"(codes) : "f"(first), "f"(second));
  return codes;
}
#endif

#if KM_HAS_FP4
template <>
KM_DEVICE float2 decode_pair<E2m1>(uint32_t codes) {
  const __half2_raw halves = __nv_cvt_fp4x2_to_halfraw2(uint8_t(codes), __NV_E2M1);
  return decode_pair<Fp16>(halves.x | uint32_t{halves.y} << 16);
}

template <>
KM_DEVICE uint32_t encode_pair<E2m1>(float first, float second) {
  return __nv_cvt_float2_to_fp4x2(make_float2(first, second), __NV_E2M1, cudaRoundNearest);
}
#elif KM_SM
// Laid over a float32's lowest exponents, a code is its value over 2^126. Subnormals are free here.
template <>
KM_DEVICE float2 decode_pair<E2m1>(uint32_t codes) {
  const auto decode = [](uint32_t code_on_top) {
    return bit_cast<float>(int32_t(code_on_top) >> 6 & 0x81C00000) * 0x1p126f;
  };
  return make_float2(decode(codes << 28), decode(codes << 24));
}

// Codes rise by 4 from 0 to 2, by 2 from there to 4, and by 1 from there to 6. Saturating
// multiply-adds trace those slopes, on the pipe with most room, and adding 2^23 rounds.
template <int Count>
KM_DEVICE uint32_t encode_nibbles(const float* values, float factor) {
  const float half = factor / 2;
  uint32_t magnitudes = 0, signs = 0, rounders = 0;
#pragma unroll
  for (int i = Count - 1; i >= 0; --i) {
    const auto ramp = [&](float start) {
      return __saturatef(fmaf(fabsf(values[i]), half, -start));
    };
    const float code = fmaf(ramp(1), 2, fmaf(ramp(0), 4, 0x1p23f)) + ramp(2);
    magnitudes = magnitudes * 16 + bit_cast<uint32_t>(code);
    rounders = rounders * 16 + bit_cast<uint32_t>(0x1p23f);
    signs = __funnelshift_l(bit_cast<uint32_t>(values[i]), signs, 4);
  }
  return (magnitudes - rounders) | (signs & 0x88888888);
}
#endif

struct Decoder {
  template <class Element>
  static KM_DEVICE float decode(int32_t code) {
    if constexpr (Element::kBits == 32) {
      return bit_cast<float>(code);
    } else {
      return decode_pair<Element>(code).x;
    }
  }
};

template <class Element, int Count>
KM_DEVICE void decode_all(const uint32_t* words, float* values) {
#pragma unroll
  for (int i = 0; i < Count; i += 2) {
    if constexpr (Element::kBits == 32) {
      values[i] = bit_cast<float>(words[i]);
      values[i + 1] = bit_cast<float>(words[i + 1]);
    } else {
      const int bit = i * Element::kBits;
      const float2 pair = decode_pair<Element>(words[bit / 32] >> bit % 32);
      values[i] = pair.x;
      values[i + 1] = pair.y;
    }
  }
}

// Encodes the values times `factor`, a power of two, into `words`, which must start as zeros.
template <class Element, int Count>
KM_DEVICE void encode_all(const float* values, uint32_t* words, float factor = 1) {
#if KM_SM && !KM_HAS_FP4
  if constexpr (Element::kBits == 4) {
    constexpr int kPerWord = Count < 8 ? Count : 8;
#pragma unroll
    for (int i = 0; i < Count; i += 8) words[i / 8] = encode_nibbles<kPerWord>(values + i, factor);
  } else
#endif
  {
    constexpr int kStep = Element::kBits == 32 ? 1 : 2;
#pragma unroll
    for (int i = 0; i < Count; i += kStep) {
      if constexpr (Element::kBits == 32) {
        words[i] = bit_cast<uint32_t>(values[i] * factor);
      } else {
        const int bit = i * Element::kBits;
        const float second = Count == 1 ? 0 : values[i + 1] * factor;
        words[bit / 32] |= encode_pair<Element>(values[i] * factor, second) << bit % 32;
      }
    }
  }
}

}  // namespace km::gpu

// Conversions between float32 and the narrow formats, free of branches so that `Real` may be a
// float or a vector of floats. Rounding is to nearest, ties to even.
#pragma once

#include "runtime/portable.h"

namespace km {

constexpr int32_t kMagnitudeMask = 0x7FFFFFFF;
constexpr int32_t kInfinityBits = 0x7F800000;
constexpr int32_t kQuietBit = 0x00400000;

// What a format spends its top codes on. Formats without an infinity saturate.
enum class Specials { kInfinityAndNan, kOneNan, kNone };

template <int ExponentBits, int MantissaBits, Specials TopCodes>
struct Codec {
  static constexpr int kBits = 1 + ExponentBits + MantissaBits;
  static constexpr int kBias = (1 << (ExponentBits - 1)) - 1;
  static constexpr int kDropped = 23 - MantissaBits;
  static constexpr int32_t kMagnitudeCodes = int32_t((1u << (kBits - 1)) - 1);
  static constexpr int32_t kInfinityCode = ((1 << ExponentBits) - 1) << MantissaBits;
  // The code of the largest magnitude that is not NaN.
  static constexpr int32_t kTopCode = TopCodes == Specials::kInfinityAndNan ? kInfinityCode
                                      : TopCodes == Specials::kOneNan       ? kMagnitudeCodes - 1
                                                                            : kMagnitudeCodes;
  static constexpr int32_t kRebias = (127 - kBias) << 23;
  static constexpr int32_t kTopBits = (kTopCode << kDropped) + kRebias;
  static constexpr int32_t kMinNormalBits = kRebias + (1 << 23);

  // Bits of `code` above the format's width are ignored.
  template <class Real>
  static KM_INLINE Real decode(Bits<Real> code) {
    using Int = Bits<Real>;
    if constexpr (ExponentBits == 8) {
      return bit_cast<Real>(code << kDropped);
    } else {
      const Int magnitude = code & kMagnitudeCodes;
      const Int normal = (magnitude << kDropped) + kRebias;
      // Subtraction builds subnormals; multiplying a float32 subnormal is very slow on x86.
      const Real subnormal = bit_cast<Real>(normal + (1 << 23)) - bit_cast<float>(kMinNormalBits);
      Int bits = magnitude < (1 << MantissaBits) ? bit_cast<Int>(subnormal) : normal;
      if constexpr (TopCodes == Specials::kInfinityAndNan) {
        bits = magnitude >= kTopCode ? bits | kInfinityBits : bits;
      } else if constexpr (TopCodes == Specials::kOneNan) {
        bits = magnitude > kTopCode ? bits | kInfinityBits : bits;
      }
      return bit_cast<Real>(bits | ((code << (32 - kBits)) & ~kMagnitudeMask));
    }
  }

  // A format without NaN gives it an arbitrary code.
  template <class Real>
  static KM_INLINE Bits<Real> encode(Real value) {
    using Int = Bits<Real>;
    const Int bits = bit_cast<Int>(value);
    if constexpr (kBits == 32) {
      return bits;
    } else {
      const Int magnitude = bits & kMagnitudeMask;
      Int code = round_magnitude<Real>(lesser(magnitude, splat<Int>(kTopBits)));
      if constexpr (TopCodes != Specials::kNone) {
        code = magnitude > kInfinityBits ? splat<Int>(kMagnitudeCodes) : code;
      }
      return code | ((bits >> (32 - kBits)) & (kMagnitudeCodes + 1));
    }
  }

 private:
  template <class Real>
  static KM_INLINE Bits<Real> round_magnitude(Bits<Real> magnitude) {
    using Int = Bits<Real>;
    if constexpr (ExponentBits == 8) {
      return (magnitude + ((1 << (kDropped - 1)) - 1) + ((magnitude >> kDropped) & 1)) >> kDropped;
    } else {
      // Adding a power of two whose last place is one step of the format makes the FPU round.
      const Int exponent = greater(magnitude & kInfinityBits, splat<Int>(kMinNormalBits));
      const Int anchor = exponent + (kDropped << 23);
      const Int steps = bit_cast<Int>(bit_cast<Real>(magnitude) + bit_cast<Real>(anchor)) - anchor;
      return steps + ((exponent - kMinNormalBits) >> kDropped);
    }
  }
};

using Fp32 = Codec<8, 23, Specials::kInfinityAndNan>;
using Fp16 = Codec<5, 10, Specials::kInfinityAndNan>;
using Bf16 = Codec<8, 7, Specials::kInfinityAndNan>;
using E4m3 = Codec<4, 3, Specials::kOneNan>;
using E2m1 = Codec<2, 1, Specials::kNone>;

// The power-of-two scale that 32 values share in the MX formats.
struct E8m0 {
  static constexpr int32_t kNan = 255;

  static KM_INLINE float decode(int32_t code) {
    // The quiet bit makes 2^-127 of code 0, and NaN of code 255.
    return bit_cast<float>(code << 23 | (((code + 1) & 0xFE) == 0 ? kQuietBit : 0));
  }

  // Zero for NaN, so that such a block's codes are zeros.
  static KM_INLINE float reciprocal(int32_t code) {
    return code == kNan ? 0.0f : bit_cast<float>(greater((254 - code) << 23, kQuietBit));
  }

  // `peak` is the bit pattern of the block's largest magnitude; as an integer, NaN is the largest.
  template <class Element>
  static KM_INLINE int32_t for_block(int32_t peak, bool round_up) {
    constexpr int32_t kTopExponent = (Element::kTopBits >> 23) - 127;
    constexpr uint32_t kCarryAboveTop = 0x7FFFFF - (Element::kTopBits & 0x7FFFFF);
    const auto exponent = int32_t((uint32_t(peak) + (round_up ? kCarryAboveTop : 0)) >> 23);
    const int32_t finite_code = greater(exponent - kTopExponent, 0);
    return peak < kInfinityBits ? finite_code : 254 + (peak > kInfinityBits);
  }
};

}  // namespace km

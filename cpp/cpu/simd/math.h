// The arithmetic that ops/swiglu.h asks of a back end, on vectors.
#pragma once

#include "cpu/simd/vector.h"
#include "ops/swiglu.h"

namespace km::KM_ISA {

struct VectorMath {
  static KM_INLINE Floats clamp(Floats value, float low, float high) {
    return KM_ISA::clamp(value, splat<Floats>(low), splat<Floats>(high));
  }

  static KM_INLINE Floats clamp_magnitude(Floats value, float limit) {
    return clamp(value, -limit, limit);
  }

  static KM_INLINE Floats successor_times(Floats value, float factor) {
    return (value + 1.0f) * factor;
  }

  static KM_INLINE Floats swish(Floats gate, const Slope& slope) {
    const auto all = [](float value) KM_LAMBDA { return splat<Floats>(value); };
    // Adding this leaves round(t) + 127, the exponent field of 2^round(t), in the low bits.
    constexpr float kRounder = 0x1.8p23f + 127;
    const Floats z = slope.needs_clamp ? clamp(gate, slope.lowest, slope.highest) : gate;
    const Floats rounded = multiply_add(z, all(slope.high), all(kRounder));
    const Floats fraction =
        multiply_add(z, all(slope.low), multiply_add(z, all(slope.high), kRounder - rounded));
    // A minimax fit of 2^x on [-0.5, 0.5], within 1e-7.
    constexpr float kTerms[] = {0.00132647291f, 0.00967151264f, 0.0555073374f,
                                0.240222421f,   0.693146978f,   1.0f};
    Floats power = all(kTerms[0]);
    KM_UNROLL for (int i = 1; i < 6; ++i) power = multiply_add(power, fraction, all(kTerms[i]));
    return gate / multiply_add(power, (Floats)((Ints)rounded << 23), all(1));
  }
};

}  // namespace km::KM_ISA

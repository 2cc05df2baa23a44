// The swish with no call to exp, for a float or a vector of floats.
#pragma once

#include "ops/swiglu/formula.h"

namespace km {

// 1 + exp(-alpha * z), for z within the slope's range. `multiply_add` need not be fused.
template <class Real, class MultiplyAdd>
KM_INLINE Real sigmoid_denominator(Real z, const Slope& slope, MultiplyAdd multiply_add) {
  // Adding this leaves round(t) + 127, the exponent field of 2^round(t), in the low bits.
  constexpr float kRounder = 0x1.8p23f + 127;
  const Real high = splat<Real>(slope.high);
  const Real rounded = multiply_add(z, high, splat<Real>(kRounder));
  const Real fraction =
      multiply_add(z, splat<Real>(slope.low), multiply_add(z, high, kRounder - rounded));
  // A minimax fit of 2^x on [-0.5, 0.5], within 1e-7.
  Real power = multiply_add(splat<Real>(0.00132647291f), fraction, splat<Real>(0.00967151264f));
  power = multiply_add(power, fraction, splat<Real>(0.0555073374f));
  power = multiply_add(power, fraction, splat<Real>(0.240222421f));
  power = multiply_add(power, fraction, splat<Real>(0.693146978f));
  power = multiply_add(power, fraction, splat<Real>(1.0f));
  // Shifting a scalar's upper bits out is undefined. A vector is spared the instruction.
  constexpr int32_t kKept = sizeof(Real) == sizeof(float) ? 0xFF : -1;
  const Real whole_power = bit_cast<Real>((bit_cast<Bits<Real>>(rounded) & kKept) << 23);
  return multiply_add(power, whole_power, splat<Real>(1.0f));
}

struct PolynomialMath : TextbookMath {
  // For a denominator of at least 1.
  static KM_INLINE float divide(float value, float denominator) {
#if defined(__clang__)
    return value / denominator;
#else
    // GCC's division branches, which keeps neighbouring outputs from overlapping. The guess is
    // within 13%, and each of Newton's steps squares that.
    float reciprocal = bit_cast<float>(0x7EF311C7 - bit_cast<int32_t>(denominator));
    reciprocal += reciprocal * (1 - denominator * reciprocal);
    reciprocal += reciprocal * (1 - denominator * reciprocal);
    reciprocal += reciprocal * (1 - denominator * reciprocal);
    return value * (denominator < 0x1.8p125f ? reciprocal : 0);
#endif
  }

  static KM_INLINE float swish(float gate, const Slope& slope) {
    const float z = clamp(gate, slope.lowest, slope.highest);
    return divide(
        gate, sigmoid_denominator(z, slope, [](float a, float b, float c) { return a * b + c; }));
  }
};

}  // namespace km

// The arithmetic that the formula asks of a back end, on the GPU's special-function unit.
#pragma once

#include "gpu/math.h"
#include "gpu/rowwise.h"
#include "ops/swiglu/formula.h"

namespace km::gpu {

// `Precise` corrects the rounding of the exponent, which only a float32 output can show.
template <bool Precise>
struct DeviceMath<Swiglu, Precise> {
  static KM_DEVICE float clamp(float value, float low, float high) {
    return at_least(at_most(value, high), low);
  }

  static KM_DEVICE float clamp_magnitude(float value, float limit) {
#if KM_SM >= 860
    asm("min.NaN.xorsign.abs.f32 %0, %0, %1;" : "+f"(value) : "f"(limit));
    return value;
#else
    return clamp(value, -limit, limit);
#endif
  }

  // Fused, this rounds once; unfused, it would cancel badly.
  static KM_DEVICE float successor_times(float value, float factor) {
    return fmaf(value, factor, factor);
  }

  static KM_DEVICE float swish(float gate, const Slope& slope) {
    if constexpr (Precise) {
      constexpr float kLn2 = 0.69314718f;
      const float z = clamp(gate, slope.lowest, slope.highest);
      const float exponent = z * slope.high;
      const float lost = fmaf(z, slope.low, fmaf(z, slope.high, -exponent));
      return gate * fast_reciprocal(fmaf(fast_exp2(exponent), fmaf(lost, kLn2, 1), 1));
    } else {
      return gate * fast_reciprocal(1 + fast_exp2(gate * slope.high));
    }
  }
};

}  // namespace km::gpu

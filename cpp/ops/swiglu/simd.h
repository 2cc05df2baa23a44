// The arithmetic that the formula asks of a back end, on vectors.
#pragma once

#include "cpu/simd/rowwise.h"
#include "ops/swiglu/polynomial.h"
#include "runtime/registry.h"

namespace km::KM_ISA {

template <>
struct VectorMath<Swiglu> {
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
    const Floats z = slope.needs_clamp ? clamp(gate, slope.lowest, slope.highest) : gate;
    const auto fused = [](Floats a, Floats b, Floats c) KM_LAMBDA { return multiply_add(a, b, c); };
    return gate / sigmoid_denominator(z, slope, fused);
  }
};

inline void add_swiglu_simd(Registry& registry) {
  registry.add("swiglu", "tuned", tuned_rowwise<Swiglu>);
}

}  // namespace km::KM_ISA

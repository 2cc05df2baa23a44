// Float arithmetic in single instructions, where the GPU has them.
#pragma once

#include "gpu/runtime.h"
#include "runtime/codec.h"

namespace km::gpu {

// A NaN in `value` comes through.
KM_DEVICE float at_least(float value, float low) {
#if KM_SM >= 800
  asm("max.NaN.f32 %0, %0, %1;" : "+f"(value) : "f"(low));
  return value;
#else
  return greater(value, low);
#endif
}

KM_DEVICE float at_most(float value, float high) {
#if KM_SM >= 800
  asm("min.NaN.f32 %0, %0, %1;" : "+f"(value) : "f"(high));
  return value;
#else
  return lesser(value, high);
#endif
}

// The bit pattern of the largest magnitude, or of a NaN if there is one.
template <int Count>
KM_DEVICE int32_t peak_bits(const float* values) {
  float peak = fabsf(values[0]);
#pragma unroll
  for (int i = 1; i < Count; ++i) {
    const float next = fabsf(values[i]);
    peak = KM_SM >= 800 || next == next ? at_least(peak, next) : next;
  }
  return bit_cast<int32_t>(peak) & kMagnitudeMask;
}

// On both makers' GPUs, these two are good to two last places and flush subnormals.
KM_DEVICE float fast_exp2(float x) {
#if KM_SM
  asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
#elif KM_AMD
  return __builtin_amdgcn_exp2f(x);
#else
  return exp2f(x);
#endif
}

KM_DEVICE float fast_reciprocal(float x) {
#if KM_SM
  asm("rcp.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
#elif KM_AMD
  return __builtin_amdgcn_rcpf(x);
#else
  return 1 / x;
#endif
}

}  // namespace km::gpu

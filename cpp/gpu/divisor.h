#pragma once

#include "gpu/runtime.h"

namespace km::gpu {

// Division of numbers under 2^31 by a multiply and a shift.
struct Divisor {
  uint32_t value;
  uint32_t multiplier;
  uint32_t shift = 0;

  explicit Divisor(uint32_t divisor) : value(divisor) {
    while (uint64_t{1} << shift < divisor) ++shift;
    multiplier = uint32_t((((uint64_t{1} << shift) - divisor) << 32) / divisor + 1);
  }
  KM_DEVICE uint32_t divide(uint32_t number) const {
    return (__umulhi(number, multiplier) + number) >> shift;
  }
};

}  // namespace km::gpu

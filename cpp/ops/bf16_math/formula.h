// bf16_math: fabs, fmin, fmax and fma on bfloat16, bit-exact. ints holds the count and the
// function.
#pragma once

#include "runtime/codec.h"

namespace km {

// `Signed` holds bfloat16 codes: an int16_t, or a vector of them.
template <class Signed>
KM_INLINE Signed bf16_magnitude(Signed code) {
  return Signed(code & 0x7FFF);
}

// With one NaN, the other operand. -0 is below +0.
template <bool Max, class Signed>
KM_INLINE Signed bf16_extreme(Signed a, Signed b) {
  constexpr int16_t kInfinity = Bf16::kInfinityCode;
  // With the magnitudes of negative numbers flipped, codes are in the order of their values.
  const Signed a_rank = Signed(a ^ bf16_magnitude(Signed(a >> 15)));
  const Signed b_rank = Signed(b ^ bf16_magnitude(Signed(b >> 15)));
  const Signed better = (Max ? a_rank > b_rank : a_rank < b_rank) ? a : b;
  return bf16_magnitude(a) > kInfinity ? b : bf16_magnitude(b) > kInfinity ? a : better;
}

// What rounding took from `sum`, which is a + b (Knuth's two-sum).
template <class Real>
KM_INLINE Real rounding_error(Real a, Real b, Real sum) {
  const Real b_part = sum - a;
  return (a - (sum - b_part)) + (b - b_part);
}

// The bfloat16 nearest to `nearest + residual`, where `nearest` is that sum rounded to float32.
// Rounding it again could break a false tie, so it is first made odd if it was inexact.
template <class Real>
KM_INLINE Bits<Real> round_once(Real nearest, Real residual) {
  const auto bits = bit_cast<Bits<Real>>(nearest);
  const Bits<Real> truncated = bits + ((bits ^ bit_cast<Bits<Real>>(residual)) >> 31);
  const Real size = bit_cast<Real>(bit_cast<Bits<Real>>(residual) & kMagnitudeMask);
  return Bf16::encode(bit_cast<Real>(size > 0 ? truncated | 1 : bits));
}

KM_INLINE int16_t bf16_fma(int16_t a, int16_t b, int16_t c) {
  const auto widen = [](int16_t code) { return double(Bf16::decode<float>(uint16_t(code))); };
  const double product = widen(a) * widen(b), sum = product + widen(c);
  const auto nearest = float(sum);
  const double residual = (sum - nearest) + rounding_error(product, widen(c), sum);
  // Only its sign matters, and a cast could lose that by underflow.
  return int16_t(round_once(nearest, residual > 0 ? 1.0f : residual < 0 ? -1.0f : 0.0f));
}

enum class Bf16Function { kFabs, kFmin, kFmax, kFma };

template <Bf16Function Which>
struct Bf16Math {
  static constexpr Bf16Function kFunction = Which;
  static constexpr int kInputs = Which == Bf16Function::kFabs  ? 1
                                 : Which == Bf16Function::kFma ? 3
                                                               : 2;

  template <class Signed>
  static KM_INLINE Signed apply(const Signed* inputs) {
    if constexpr (kInputs == 1) {
      return bf16_magnitude(inputs[0]);
    } else if constexpr (kInputs == 2) {
      return bf16_extreme<Which == Bf16Function::kFmax>(inputs[0], inputs[1]);
    } else {
      return bf16_fma(inputs[0], inputs[1], inputs[2]);
    }
  }
};

// Returns `launch(Bf16Math<function>{})`.
template <class Launch>
const char* dispatch_bf16_math(int64_t function, Launch launch) {
  switch (Bf16Function(function)) {
    case Bf16Function::kFabs:
      return launch(Bf16Math<Bf16Function::kFabs>{});
    case Bf16Function::kFmin:
      return launch(Bf16Math<Bf16Function::kFmin>{});
    case Bf16Function::kFmax:
      return launch(Bf16Math<Bf16Function::kFmax>{});
    case Bf16Function::kFma:
      return launch(Bf16Math<Bf16Function::kFma>{});
  }
  return "no such function";
}

}  // namespace km

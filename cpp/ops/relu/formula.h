// relu: max(x, 0), keeping NaN. ints holds the count and the km_format.
#pragma once

#include "runtime/formats.h"

namespace km {

// Works on codes read as signed integers, one or a vector: there every negative number, and no
// NaN, lies at or below the code of -infinity.
template <class Element, class Signed>
KM_INLINE Signed relu(Signed code) {
  using Lane = std::make_signed_t<Storage<Element::kBits>>;
  constexpr auto kMinusInfinity = Lane(Element::kInfinityCode - Element::kMagnitudeCodes - 1);
  return code > kMinusInfinity ? code : Signed{};
}

}  // namespace km

#pragma once

#include "cpu/simd/rowwise.h"
#include "ops/convert/formula.h"
#include "runtime/registry.h"

namespace km::KM_ISA {

inline void add_convert_simd(Registry& registry) {
  registry.add("convert", "tuned", tuned_rowwise<Convert>);
}

}  // namespace km::KM_ISA

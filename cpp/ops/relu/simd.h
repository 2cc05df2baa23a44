#pragma once

#include "cpu/simd/elementwise.h"
#include "ops/relu/formula.h"
#include "runtime/registry.h"

namespace km::KM_ISA {

inline const char* tuned_relu(const km_call* call) {
  return FloatFormats::visit(call->ints[1], [&](auto format) -> const char* {
    using Format = decltype(format);
    using Codes = Vector<std::make_signed_t<Storage<Format::kBits>>>;
    map<1>(call, Format::bytes(call->ints[0]), [](const Ints* inputs) KM_LAMBDA {
      return (Ints)relu<typename Format::Element>((Codes)inputs[0]);
    });
    return nullptr;
  });
}

inline void add_relu_simd(Registry& registry) { registry.add("relu", "tuned", tuned_relu); }

}  // namespace km::KM_ISA

#include "gpu/elementwise.h"
#include "ops/relu/formula.h"
#include "runtime/registry.h"

namespace km::gpu {
namespace {

template <class Element>
struct Relu {
  static constexpr int kInputs = 1;
  static constexpr int kElementBytes = Element::kBits / 8;

  static KM_DEVICE uint32_t apply(const uint32_t* words) {
    uint32_t word = words[0];
    if constexpr (kElementBytes == 4) {
      return relu<Element>(int32_t(word));
    } else if constexpr (KM_SM < 800) {
      return uint16_t(relu<Element>(int16_t(word))) | uint32_t(relu<Element>(int16_t(word >> 16)))
                                                          << 16;
    } else {
#if KM_SM >= 800
      if constexpr (std::is_same_v<Element, Fp16>) {
        asm("max.NaN.f16x2 %0, %0, %1;" : "+r"(word) : "r"(0));
      } else {
        asm("max.NaN.bf16x2 %0, %0, %1;" : "+r"(word) : "r"(0));
      }
#endif
      return word;
    }
  }
};

template <class Format, int Width, int Access = widest_access(Width * Format::kBits / 8)>
const char* classic(const km_call* call) {
  return FormatList<Format>::visit(call->ints[1], [call](Format) {
    return map<Relu<typename Format::Element>, Width, Access>(call);
  });
}

const char* tuned(const km_call* call) {
  return FloatFormats::visit(call->ints[1], [call](auto format) {
    return tuned_map<Relu<typename decltype(format)::Element>>(call);
  });
}

}  // namespace

void add_relu_gpu(Registry& registry) {
  registry.add("relu", "f32", classic<format::Fp32, 1>);
  registry.add("relu", "f32x4", classic<format::Fp32, 4>);
  registry.add("relu", "f16", classic<format::Fp16, 1>);
  registry.add("relu", "f16x2", classic<format::Fp16, 2>);
  registry.add("relu", "f16x8", classic<format::Fp16, 8, 4>);
  registry.add("relu", "f16x8_pack", classic<format::Fp16, 8>);
  registry.add("relu", "tuned", tuned);
}

}  // namespace km::gpu

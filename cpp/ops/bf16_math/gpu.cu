#include "gpu/elementwise.h"
#include "ops/bf16_math/formula.h"
#include "runtime/registry.h"

namespace km::gpu {
namespace {

template <class Math>
struct InPairs {
  static constexpr int kInputs = Math::kInputs;
  static constexpr int kElementBytes = 2;

  static KM_DEVICE uint32_t apply(const uint32_t* words) {
    uint32_t result = 0;
    if constexpr (KM_SM >= 800 && kInputs > 1) {
#if KM_SM >= 800
      if constexpr (Math::kFunction == Bf16Function::kFmin) {
        asm("min.bf16x2 %0, %1, %2;" : "=r"(result) : "r"(words[0]), "r"(words[1]));
      } else if constexpr (Math::kFunction == Bf16Function::kFmax) {
        asm("max.bf16x2 %0, %1, %2;" : "=r"(result) : "r"(words[0]), "r"(words[1]));
      } else {
        asm("fma.rn.bf16x2 %0, %1, %2, %3;"
            : "=r"(result)
            : "r"(words[0]), "r"(words[1]), "r"(words[2]));
      }
#endif
    } else {
#pragma unroll
      for (int shift = 0; shift < 32; shift += 16) {
        int16_t codes[kInputs];
#pragma unroll
        for (int i = 0; i < kInputs; ++i) codes[i] = int16_t(words[i] >> shift);
        result |= uint32_t{uint16_t(Math::apply(codes))} << shift;
      }
    }
    return result;
  }
};

template <int Width>
const char* in_items(const km_call* call) {
  return dispatch_bf16_math(
      call->ints[1], [call](auto math) { return map<InPairs<decltype(math)>, Width>(call); });
}

const char* tuned(const km_call* call) {
  return dispatch_bf16_math(call->ints[1],
                            [call](auto math) { return tuned_map<InPairs<decltype(math)>>(call); });
}

}  // namespace

void add_bf16_math_gpu(Registry& registry) {
  registry.add("bf16_math", "vec1", in_items<1>);
  registry.add("bf16_math", "vec2", in_items<2>);
  registry.add("bf16_math", "vec3", in_items<3>);
  registry.add("bf16_math", "vec4", in_items<4>);
  registry.add("bf16_math", "vec5", in_items<5>);
  registry.add("bf16_math", "tuned", tuned);
}

}  // namespace km::gpu

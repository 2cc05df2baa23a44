// The bfloat16 built-ins on a few elements an iteration, with iterations shared among threads.
#include "ops/bf16_math/formula.h"
#include "runtime/registry.h"
#include "runtime/threads.h"

namespace km {
namespace {

template <int Width>
const char* in_items(const km_call* call) {
  return dispatch_bf16_math(call->ints[1], [call](auto math) -> const char* {
    using Math = decltype(math);
    for_each_slice(call->ints[0], Width, call->threads, [call = *call](Slice slice) {
      const auto apply_at = [&](int64_t index) {
        int16_t inputs[Math::kInputs];
        for (int i = 0; i < Math::kInputs; ++i) {
          inputs[i] = static_cast<const int16_t*>(call.in[i])[index];
        }
        return Math::apply(inputs);
      };
      auto* out = static_cast<int16_t*>(call.out[0]);
      int64_t at = slice.begin;
      for (; at + Width <= slice.end; at += Width) {
        int16_t item[Width];
        for (int i = 0; i < Width; ++i) item[i] = apply_at(at + i);
        for (int i = 0; i < Width; ++i) out[at + i] = item[i];
      }
      for (; at < slice.end; ++at) out[at] = apply_at(at);
    });
    return nullptr;
  });
}

}  // namespace

void add_bf16_math_cpu(Registry& registry) {
  registry.add("bf16_math", "vec1", in_items<1>);
  registry.add("bf16_math", "vec2", in_items<2>);
  registry.add("bf16_math", "vec3", in_items<3>);
  registry.add("bf16_math", "vec4", in_items<4>);
  registry.add("bf16_math", "vec5", in_items<5>);
}

}  // namespace km

#include "ops/bf16_math/formula.h"

#include <sycl/ext/oneapi/experimental/bfloat16_math.hpp>

#include "sycl/launch.h"

namespace km::device {

using sycl::ext::oneapi::bfloat16;
namespace built_in = sycl::ext::oneapi::experimental;

inline bfloat16 fma_rounded_once(bfloat16 a, bfloat16 b, bfloat16 c) {
  const auto code = [](bfloat16 value) { return sycl::bit_cast<int16_t>(value); };
  return sycl::bit_cast<bfloat16>(bf16_fma(code(a), code(b), code(c)));
}

template <size_t Width>
auto fma_rounded_once(sycl::marray<bfloat16, Width> a, const sycl::marray<bfloat16, Width>& b,
                      const sycl::marray<bfloat16, Width>& c) {
  for (size_t i = 0; i < Width; ++i) a[i] = fma_rounded_once(a[i], b[i], c[i]);
  return a;
}

// On a bfloat16 or an marray of them. Off NVIDIA, the built-in fma rounds twice.
template <bool TrustsFma>
struct BuiltIns {
  template <class Math, class Value>
  static Value apply(const Value* inputs) {
    if constexpr (Math::kFunction == Bf16Function::kFabs) {
      return built_in::fabs(inputs[0]);
    } else if constexpr (Math::kFunction == Bf16Function::kFmin) {
      return built_in::fmin(inputs[0], inputs[1]);
    } else if constexpr (Math::kFunction == Bf16Function::kFmax) {
      return built_in::fmax(inputs[0], inputs[1]);
    } else if constexpr (TrustsFma) {
      return built_in::fma(inputs[0], inputs[1], inputs[2]);
    } else {
      return fma_rounded_once(inputs[0], inputs[1], inputs[2]);
    }
  }
};

struct OwnFormulas {
  template <class Math>
  static int16_t apply(const int16_t* inputs) {
    return Math::apply(inputs);
  }
};

// Each item takes one Value. The elements after the last whole one go to the item that follows.
template <class Math, class Functions, class Value, class Scalar>
struct Bf16Items {
  static constexpr int kWidth = sizeof(Value) / sizeof(Scalar);
  const void* in[Math::kInputs];
  void* out;
  int64_t count;

  template <class Unit>
  void map(int64_t index) const {
    Unit inputs[Math::kInputs];
    for (int i = 0; i < Math::kInputs; ++i) inputs[i] = static_cast<const Unit*>(in[i])[index];
    static_cast<Unit*>(out)[index] = Functions::template apply<Math>(inputs);
  }

  void operator()(sycl::nd_item<2> place) const {
    const int64_t index = place.get_global_id(1), whole = count / kWidth;
    if (index < whole) {
      map<Value>(index);
    } else if (kWidth > 1 && index == whole) {
      for (int64_t rest = whole * kWidth; rest < count; ++rest) map<Scalar>(rest);
    }
  }
};

namespace {

template <class Functions, class Value, class Scalar = Value>
const char* map(const km_call* call) {
  return dispatch_bf16_math(call->ints[1], [call](auto math) {
    Bf16Items<decltype(math), Functions, Value, Scalar> kernel{{}, call->out[0], call->ints[0]};
    std::copy_n(call->in, math.kInputs, kernel.in);
    return launch(call, 1, ceil_div(kernel.count, kernel.kWidth), kernel);
  });
}

template <size_t Width>
const char* in_marrays(const km_call* call) {
  static_assert(sizeof(sycl::marray<bfloat16, Width>) == 2 * Width);
  return map<BuiltIns<false>, sycl::marray<bfloat16, Width>, bfloat16>(call);
}

}  // namespace

void add_bf16_math_sycl(Registry& registry) {
  registry.add("bf16_math", "library", map<BuiltIns<true>, bfloat16>);
  registry.add("bf16_math", "scalar", map<BuiltIns<false>, bfloat16>);
  registry.add("bf16_math", "vec1", in_marrays<1>);
  registry.add("bf16_math", "vec2", in_marrays<2>);
  registry.add("bf16_math", "vec3", in_marrays<3>);
  registry.add("bf16_math", "vec4", in_marrays<4>);
  registry.add("bf16_math", "vec5", in_marrays<5>);
  registry.add("bf16_math", "tuned", map<OwnFormulas, int16_t>);
}

}  // namespace km::device

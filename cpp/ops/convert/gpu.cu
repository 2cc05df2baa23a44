#include "gpu/rowwise_launch.h"
#include "ops/convert/formula.h"
#include "runtime/registry.h"

namespace km::gpu {
namespace {

template <class In, class Out>
const char* convert_for(const km_call* call) {
  constexpr int kWidth = Out::kBits == 32 ? 4 : 8;
  const Rowwise job = regrouped<In, Out>(Rowwise(call));
  if (is_aligned_for<Convert, In, Out, kWidth>(job)) {
    return launch_rowwise<In, Out, Layout<kWidth, 2, true, false>>(call, job, Convert{});
  }
  return launch_rowwise<In, Out, Layout<2, 4, false, false>>(call, job, Convert{});
}

const char* convert(const km_call* call) {
  return Convert::dispatch(call, [call](Convert, auto in, auto out) {
    return convert_for<decltype(in), decltype(out)>(call);
  });
}

}  // namespace

void add_convert_gpu(Registry& registry) { registry.add("convert", "tuned", convert); }

}  // namespace km::gpu

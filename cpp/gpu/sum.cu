#include "gpu/kernels.h"
#include "gpu/sum.h"

namespace km::gpu {
namespace {

const char* warps(const km_call* call) {
  constexpr int kThreads = 256, kMostBlocks = 1024;
  const SumCall sum(call);
  const int64_t blocks = lesser<int64_t>(ceil_div(sum.count, kThreads), kMostBlocks);
  auto* partials = static_cast<float*>(call->scratch);
  const char* error =
      launch(warps_kernel<float>, blocks, kThreads, call, sum.values, sum.count, partials);
  return error ? error
               : launch(warps_kernel<double>, 1, kThreads, call, partials, blocks, sum.total);
}

const char* tuned(const km_call* call) {
  const int64_t count = call->ints[0];
  if (count <= 4096) return launch_tuned_sum<1>(call, int(ceil_div(count + 1, 128) * 32), 1);
  return launch_tuned_sum<4>(call, 512, 512);
}

}  // namespace

void add_sum(Registry& registry) {
  registry.add("sum", "warps", warps);
  registry.add("sum", "tuned", tuned);
}

}  // namespace km::gpu

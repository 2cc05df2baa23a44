#include "ops/sum/gpu_kernels.h"
#include "runtime/registry.h"

namespace km::gpu {
namespace {

const char* warps(const km_call* call) {
  constexpr int kThreads = 256, kMostBlocks = 1024;
  const SumCall sum(call);
  const int64_t blocks = lesser<int64_t>(ceil_div(sum.count, kThreads), kMostBlocks);
  auto* partials = static_cast<float*>(call->scratch);
  const char* error = launch(warps_kernel<kThreads, float>, blocks, kThreads, call, sum.values,
                             sum.count, partials);
  return error ? error
               : launch(warps_kernel<kThreads, double>, 1, kThreads, call, partials, blocks,
                        sum.total);
}

// Measured on an H100. One block is quickest while one round of loads covers the array.
const char* tuned(const km_call* call) {
  const int64_t count = call->ints[0];
  if (count <= 1 << 10) return launch_tuned_sum<256, 1>(call, 1);
  if (count <= 1 << 12) return launch_tuned_sum<256, 4>(call, 1);
  if (count <= 1 << 13) return launch_tuned_sum<512, 4>(call, 1);
  if (count <= 1 << 20) return launch_tuned_sum<256, 4>(call, 256);
  if (count <= 1 << 25) return launch_tuned_sum<512, 4>(call, resident_threads() / 512 - 1);
  return launch_tuned_sum<1024, 2>(call, 2048);
}

}  // namespace

void add_sum_gpu(Registry& registry) {
  registry.add("sum", "warps", warps);
  registry.add("sum", "tuned", tuned);
}

}  // namespace km::gpu

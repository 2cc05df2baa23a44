// The textbook scan, one element a lane with shuffles, and the check that masks form partitions.
#include "gpu/lanes.h"
#include "ops/wave_prefix/formula.h"
#include "runtime/registry.h"

namespace km::gpu {
namespace {

constexpr int kThreads = 256;

template <class Order>
__global__ void plain_kernel(const Order order, const WaveCall job) {
  using Value = typename Order::Value;
  const int64_t index = int64_t{blockIdx.x} * kThreads + threadIdx.x;
  const int lane = threadIdx.x % kWave;
  const bool is_live = index < job.lanes;
  const int previous = job.masks && is_live ? previous_lane(job.masks[index], lane) : lane - 1;
  for (int64_t at = index * job.components; at < (index + 1) * job.components; ++at) {
    Value key = is_live ? order.key(reinterpret_cast<const Value*>(job.in)[at]) : Order::kIdentity;
    // Each step doubles how far back along its partition a lane has seen.
    int source = previous;
#pragma unroll
    for (int reach = 1; reach < kWave; reach *= 2) {
      const Value theirs = shuffle<kWave>(key, source);
      const int further = job.masks ? shuffle<kWave>(source, source) : lane - 2 * reach;
      if (source >= 0) key = greater(key, theirs), source = further;
    }
    if (job.is_exclusive) {
      const Value before = shuffle<kWave>(key, previous);
      key = previous < 0 ? Order::kIdentity : before;
    }
    if (is_live) reinterpret_cast<Value*>(job.out)[at] = order.bits(key);
  }
}

const char* plain(const km_call* call) {
  const WaveCall job(call);
  return dispatch_wave_prefix(call, [&](auto order) {
    return launch(plain_kernel<decltype(order)>, ceil_div(job.lanes, kThreads), kThreads, call,
                  order, job);
  });
}

__global__ void check_kernel(const uint32_t* masks, int64_t lanes, unsigned long long* first_bad) {
  const int64_t index = int64_t{blockIdx.x} * kThreads + threadIdx.x;
  if (index < lanes && !fits_partition(masks, lanes, index)) {
    atomicMin(first_bad, static_cast<unsigned long long>(index));
  }
}

// Lowers the int64 in out[0], read as unsigned, to the first lane whose mask fits no partition.
const char* check_masks(const km_call* call) {
  return launch(check_kernel, ceil_div(call->ints[0], kThreads), kThreads, call,
                static_cast<const uint32_t*>(call->in[0]), call->ints[0],
                static_cast<unsigned long long*>(call->out[0]));
}

}  // namespace

void add_wave_prefix_gpu_plain(Registry& registry) {
  registry.add("wave_prefix", "plain", plain);
  registry.add("check_masks", "tuned", check_masks);
}

}  // namespace km::gpu

// Three ways to scan, which all move memory in wide, coalesced accesses.
#include "gpu/lanes.h"
#include "ops/wave_prefix/gpu_tiles.h"
#include "runtime/registry.h"

namespace km::gpu {
namespace {

// Full masks, where whole lanes fill 16 bytes: a thread scans its own, and shuffles do the rest.
template <class Order, int Components, bool IsExclusive>
__global__ void __launch_bounds__(1024)
    scan_in_registers(const Order order, const uint8_t* in, uint8_t* out, const int64_t bytes) {
  using Value = typename Order::Value;
  // Narrow values are widened once, or the compiler would do so around every step.
  using Key = std::conditional_t<sizeof(Value) == 8, int64_t, int32_t>;
  constexpr int kValues = kUnit / sizeof(Value), kThreadsPerWave = kWave * Components / kValues;
  struct Unit {
    Value values[kValues];
  };
  const int64_t at = (int64_t{blockIdx.x} * blockDim.x + threadIdx.x) * kUnit;
  const int place = threadIdx.x % kThreadsPerWave;
  const int valid = int(lesser<int64_t>(bytes - at, kUnit));
  Unit unit = bit_cast<Unit>(valid == kUnit ? Words<kUnit>::load<kUnit>(in + at)
                                            : Words<kUnit>::load<sizeof(Value)>(in + at, valid));
#pragma unroll
  for (int component = 0; component < Components; ++component) {
    Key keys[kValues], total = Order::kIdentity;
#pragma unroll
    for (int i = component; i < kValues; i += Components) {
      keys[i] = order.key(unit.values[i]);
      total = greater(total, keys[i]);
    }
#pragma unroll
    for (int reach = 1; reach < kThreadsPerWave; reach *= 2) {
      total = greater(total, shuffle_up<kThreadsPerWave>(total, reach));
    }
    Key running = shuffle_up<kThreadsPerWave>(total, 1);
    if (place == 0) running = Order::kIdentity;
#pragma unroll
    for (int i = component; i < kValues; i += Components) {
      const Key before = running;
      running = greater(running, keys[i]);
      unit.values[i] = order.bits(Value(IsExclusive ? before : running));
    }
  }
  const auto words = bit_cast<Words<kUnit>>(unit);
  valid == kUnit ? words.template store<kUnit>(out + at)
                 : words.template store<sizeof(Value)>(out + at, valid);
}

// With many components, threads that take one each are coalesced as they are.
template <class Order>
__global__ void scan_columns(const Order order, const WaveCall job) {
  const int64_t thread = int64_t{blockIdx.x} * blockDim.x + threadIdx.x;
  const int64_t wave = thread / job.components;
  if (wave * kWave < job.lanes) scan_in_memory(order, job, wave, thread % job.components);
}

template <int Components = 1, class Order>
const char* scan(const km_call* call, const Order order, const WaveCall& job) {
  constexpr int kValueBytes = sizeof(typename Order::Value);
  const bool aligned =
      is_aligned(job.in, kUnit) && is_aligned(job.out, kUnit) && is_aligned(job.masks, kUnit);
  if constexpr (Components * kValueBytes <= kUnit && Components <= 4) {
    if (job.masks || !aligned || job.components != Components)
      return scan<2 * Components>(call, order, job);
    const int64_t bytes = job.lanes * Components * kValueBytes, units = ceil_div(bytes, kUnit);
    const int block = block_size_for(units, kValueBytes >= 4 ? 512 : 256);
    return launch(job.is_exclusive ? scan_in_registers<Order, Components, true>
                                   : scan_in_registers<Order, Components, false>,
                  ceil_div(units, block), block, call, order, job.in, job.out, bytes);
  } else {
    const int64_t waves = ceil_div(job.lanes, kWave);
    if (job.components > kTileThreads) {
      return launch(scan_columns<Order>, ceil_div(waves * job.components, 128), 128, call, order,
                    job);
    }
    const Tiling tiling(int(job.components), kValueBytes, aligned);
    return launch(job.masks ? scan_in_tiles<Order, true> : scan_in_tiles<Order, false>,
                  ceil_div(waves, tiling.waves), kTileThreads, call, order, job, tiling);
  }
}

const char* tuned(const km_call* call) {
  const WaveCall job(call);
  if (job.components == 0) return nullptr;
  return dispatch_wave_prefix(call, [&](auto order) { return scan(call, order, job); });
}

}  // namespace

void add_wave_prefix_gpu(Registry& registry) { registry.add("wave_prefix", "tuned", tuned); }

}  // namespace km::gpu

// The hand-written sums. Neither uses atomics, so a result is the same on every run.
#pragma once

#include "gpu/runtime.h"
#include "ops/sum.h"

namespace km::gpu {

// The first thread gets the sum. The block's size must be a multiple of 32.
template <class Total>
KM_DEVICE Total block_sum(Total value) {
  __shared__ Total totals[32];
  const auto add = [](Total a, Total b) { return a + b; };
  value = fold_lanes<32>(value, add);
  if (blockDim.x == 32) return value;
  if (threadIdx.x % 32 == 0) totals[threadIdx.x / 32] = value;
  __syncthreads();
  if (threadIdx.x >= 64) return value;
  return fold_lanes<32>(threadIdx.x < blockDim.x / 32 ? totals[threadIdx.x] : 0, add);
}

template <class Result>
__global__ void warps_kernel(const float* values, int64_t count, Result* totals) {
  float total = 0;
  const int64_t threads = int64_t{gridDim.x} * blockDim.x;
  for (int64_t i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += threads)
    total += values[i];
  total = block_sum(total);
  if (threadIdx.x == 0) totals[blockIdx.x] = total;
}

// One block's total on its way to the last block. Zero bits mean empty, so a single store both
// delivers and announces it: no fence and no counter.
struct Mailbox {
  // A signalling NaN, which no addition produces.
  static constexpr uint64_t kEmpty = 0x7FF0000000000001;
  volatile uint64_t bits;

  KM_DEVICE void post(double total) { bits = bit_cast<uint64_t>(total) ^ kEmpty; }
  KM_DEVICE double collect() {
    uint64_t posted;
    while ((posted = bits) == 0) continue;
    bits = 0;
    return bit_cast<double>(posted ^ kEmpty);
  }
};

// Each thread keeps `Depth` 16-byte loads in flight.
template <int Depth>
__global__ void __launch_bounds__(1024)
    tuned_sum_kernel(const SumCall sum, const int head, const int64_t fours, Mailbox* mailboxes) {
  const auto* body = reinterpret_cast<const float4*>(sum.values + head);
  const int64_t stride = int64_t{gridDim.x} * (blockDim.x * Depth);
  // The values before and after the aligned body, up to three each.
  const int64_t loose = int(threadIdx.x) < head ? threadIdx.x : threadIdx.x + 4 * fours;
  const float loose_value = blockIdx.x == 0 && loose < sum.count ? sum.values[loose] : 0;
  double total = 0;
  for (int64_t at = blockIdx.x * (blockDim.x * Depth) + threadIdx.x; at < fours; at += stride) {
    float4 loaded[Depth];
#pragma unroll
    for (int i = 0; i < Depth; ++i) {
      const int64_t index = at + i * blockDim.x;
      loaded[i] = index < fours ? body[index] : make_float4(0, 0, 0, 0);
    }
#pragma unroll
    for (const float4& four : loaded) {
      total += (double(four.x) + double(four.y)) + (double(four.z) + double(four.w));
    }
  }
  total += loose_value;
  // Only the last block waits, so the others can always be scheduled.
  const unsigned last = gridDim.x - 1;
  if (blockIdx.x == last) {
    for (unsigned block = threadIdx.x; block < last; block += blockDim.x) {
      total += mailboxes[block].collect();
    }
  }
  total = block_sum(total);
  if (threadIdx.x != 0) return;
  if (blockIdx.x == last) {
    *sum.total = total;
  } else {
    mailboxes[blockIdx.x].post(total);
  }
}

template <int Depth>
const char* launch_tuned_sum(const km_call* call, int threads, int most_blocks) {
  const SumCall sum(call);
  const auto head =
      int(lesser<int64_t>(-reinterpret_cast<uintptr_t>(sum.values) % 16 / 4, sum.count));
  const int64_t fours = (sum.count - head) / 4;
  const int64_t tiles = greater<int64_t>(ceil_div(fours, threads * Depth), 1);
  const int64_t blocks = ceil_div(tiles, ceil_div(tiles, most_blocks));
  return launch(tuned_sum_kernel<Depth>, blocks, threads, call, sum, head, fours,
                static_cast<Mailbox*>(call->scratch));
}

}  // namespace km::gpu
